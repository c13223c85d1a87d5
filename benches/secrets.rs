//! What masking costs: binary Secrets against the same bytes in ConfigMaps.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::Sandbox;
use serde_json::json;

use crate::table::Table;
use crate::usage::Usage;
use crate::{binary, objects};

const OBJECTS: usize = 10;
const BYTES: usize = 300_000;
const RUNS: usize = 5;

pub fn run() {
    let sandbox = Sandbox::start().unwrap();
    let [plain, secret] = [("ConfigMap", "binaryData"), ("Secret", "data")].map(|(kind, field)| {
        let runs: Vec<_> = (0..RUNS).map(|run| measure(&sandbox, kind, field, run)).collect();
        [0, 1].map(|command| Usage::median(runs.iter().map(|run| run[command])))
    });
    let mut table = Table::default();
    for (command, (plain, secret)) in ["sync", "diff"].iter().zip(plain.iter().zip(secret)) {
        let show = |it: &Usage| format!("{:.2} s of CPU, {:.0} MiB", it.cpu_seconds, it.mebibytes);
        let figures = format!("{} and {}", show(plain), show(&secret));
        table.figure(&format!("`{command}` of ConfigMaps and of Secrets"), figures);
        table.at_most("CPU time, against ConfigMaps", secret.cpu_seconds / plain.cpu_seconds, 2.0);
        table.at_most("Memory, against ConfigMaps", secret.mebibytes / plain.mebibytes, 2.0);
    }
    table.print();
}

/// The first sync of a new app, and the diff of a change to its Deployment.
fn measure(sandbox: &Sandbox, kind: &str, field: &str, run: usize) -> [Usage; 2] {
    let name = format!("{}-{run}", kind.to_lowercase());
    let user = sandbox.user();
    let home = tempfile::tempdir().unwrap();
    let app = home.path().join("app");
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = objects::namespace(&name);
    for index in 0..OBJECTS {
        let mut bytes = vec![0; BYTES];
        random.fill(&mut bytes);
        let data = json!({"store.jks": BASE64_STANDARD.encode(bytes)});
        let metadata = json!({"name": format!("store-{index}")});
        let object = json!({"apiVersion": "v1", "kind": kind, "metadata": metadata, field: data});
        text += &format!("---\n{object}\n");
    }
    fs::create_dir(&app).unwrap();
    fs::write(app.join("stores.yaml"), text).unwrap();
    [("sync app", 1), ("diff app --fail-on=none", 2)].map(|(command, replicas)| {
        let mut workload = objects::deployment("web");
        workload["spec"]["replicas"] = replicas.into();
        fs::write(app.join("web.yaml"), objects::yaml(&workload)).unwrap();
        let mut toposync = binary::toposync(&user, home.path());
        Usage::of(toposync.args(command.split(' ')).args(["--app", &name, "-n", &name]))
    })
}
