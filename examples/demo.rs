//! Syncs a Kafka stack from a Git repository into a real control plane on loopback, and
//! tears it down again.
//!
//! Run it with `cargo run --example demo`, and add `-- --keep` to keep the cluster up.

use std::error::Error;
use std::path::Path;
use std::process::ExitCode;

use console::style;
use sandbox::{Repository, Sandbox};

fn main() -> Result<(), Box<dyn Error>> {
    let keep = match std::env::args().nth(1).as_deref() {
        None => false,
        Some("--keep") => true,
        Some(_) => return Err("usage: cargo run --example demo [-- --keep]".into()),
    };

    heading("Starting etcd, the API server, the controller manager and the scheduler");
    println!(
        "These four are real, and are installed on the first run. No container runs: the kubelet,"
    );
    println!("the load balancer provider and the Strimzi operator are stand-ins.");
    let sandbox = Sandbox::start()?;
    let _stand_ins =
        (sandbox.strimzi("Deployment/kafka/strimzi-operator"), sandbox.load_balancer());
    let kubeconfig = sandbox.user().kubeconfig.display().to_string();

    let repository = Repository::init();
    repository.copy(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/kafka"), ".");
    repository.commit("Add the Kafka stack");
    let url = repository.url();

    let toposync = |arguments: &[&str], expected: u8| {
        heading(&format!("$ toposync {}", arguments.join(" ")));
        let exit =
            toposync::run([&["toposync"], arguments, &["--kubeconfig", &kubeconfig]].concat());
        (exit == ExitCode::from(expected))
            .then_some(())
            .ok_or(format!("expected the exit code {expected}"))
    };
    toposync(&["plan", &url], 0)?;
    toposync(&["sync", &url], 0)?;
    toposync(&["sync", &url], 0)?;
    toposync(&["status"], 0)?;

    if keep {
        heading("The cluster stays up until you press Enter. In another terminal:");
        println!("  export KUBECONFIG={kubeconfig}");
        println!("  cargo run -- plan examples/kafka --why Deployment/shop");
        println!("  cargo run -- status --app kafka");
        println!("  cargo run -- delete --app kafka");
        return Ok(std::io::stdin().read_line(&mut String::new()).map(drop)?);
    }
    // The data guard holds the topic, and with it all that the topic needs.
    toposync(&["delete", "--app", "kafka", "--yes"], 4)?;
    toposync(&["delete", "--app", "kafka", "--yes", "--allow", "data"], 0)?;
    Ok(())
}

fn heading(text: &str) {
    println!("\n{}", style(text).bold());
}
