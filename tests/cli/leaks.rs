//! Damaged Secret inputs, whose values must appear in no output.

mod damage;

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::Repository;
use sandbox::programs::{Program, find};

use crate::agent::syncs::sync;
use crate::harness::{Daemon, Output, World, path_with, toposync};
use damage::{canary_in, damaged_source};

const RENDERERS: &[Program] = &[Program::Helm, Program::Kustomize];
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n";
const CHART: &str = "apiVersion: v2\nname: c\nversion: 1.0.0\n";

fn run(repository: &Repository, arguments: &[&str]) -> Output {
    let mut command = toposync(repository.path());
    command.env("PATH", path_with(RENDERERS)).args(arguments);
    Output::of(command)
}

#[track_caller]
fn assert_no_canary(text: &str) {
    assert_eq!(canary_in(text), None, "{text}");
}

/// `TOPOSYNC_LEAK_SEEDS` asks for more sources than the usual 64.
#[test]
fn no_command_shows_a_value_from_a_damaged_source() {
    let mut world = World::shared();
    world.programs = RENDERERS;
    world.repository.commit("Start");
    let seeds = std::env::var("TOPOSYNC_LEAK_SEEDS").map_or(64, |seeds| seeds.parse().unwrap());
    let others = [
        "diff DIR --base main",
        "diff DIR --base main -o markdown",
        "plan DIR",
        "diff DIR --app $NS -n $NS",
        "sync DIR --app $NS -n $NS --dry-run",
        "sync DIR --app $NS-DIR -n $NS --adopt -o json",
        "sync DIR --app $NS -n $NS --dry-run -o json",
    ];
    let mut leaks = Vec::new();
    let mut rejected = 0;
    for seed in 0..seeds {
        let directory = format!("s{seed}");
        let files = damaged_source(seed);
        for (name, content) in &files {
            world.repository.write(&format!("{directory}/{name}"), content);
        }
        for command in ["diff DIR --base main -o json", others[seed as usize % others.len()]] {
            let command = command.replace("DIR", &directory);
            let output = world.run(&command.split(' ').collect::<Vec<_>>());
            assert!(matches!(output.code, Some(0..=4)), "{command}: {}", output.all());
            rejected += u64::from(output.code == Some(2));
            if canary_in(&output.all()).is_some() {
                let source = String::from_utf8_lossy(&files[0].1);
                leaks.push(format!("{command}\n{source}\n{}", output.all()));
            }
        }
        std::fs::remove_dir_all(world.repository.path().join(directory)).unwrap();
    }
    assert!(leaks.is_empty(), "{} leaks:\n{}", leaks.len(), leaks.join("\n"));
    assert!((seeds / 2..seeds * 2).contains(&rejected), "{rejected} runs were rejected");
}

#[test]
fn the_agents_log_events_and_status_show_no_value() {
    let mut world = World::shared();
    world.programs = RENDERERS;
    let generator = "secretGenerator: [{name: s, envs: [e.env]}]";
    let template =
        format!("{SECRET}stringData: {{p: {{{{ tpl (.Files.Get \"a.conf\") . | quote }}}} }}");
    for (name, content) in [
        ("env/kustomization.yaml", generator),
        ("env/e.env", "password: Qz7k\n"),
        ("tpl/Chart.yaml", CHART),
        ("tpl/a.conf", "password=Qz7k\nhost={{ .Values.db.host }}\n"),
        ("tpl/templates/s.yaml", &template),
        ("key/s.yaml", &format!("{SECRET}stringData: {{password:Qz7k}}")),
        ("field/s.yaml", &format!("{SECRET}stringdata: {{password: Qz7k}}")),
        ("line/s.yaml", &format!("{SECRET}stringData:\n  password: x\nQz7k: y")),
        ("tag/s.yaml", &format!("{SECRET}stringData:\n  password: !Qz7k\n")),
    ] {
        world.repository.write(name, content);
    }
    world.repository.commit("Add the apps");
    let agent = Daemon::start(world.controller_command());
    let causes = [
        ("env", "this line of the env file is not"),
        ("tpl", "nil pointer evaluating interface {}.host"),
        ("key", "`stringData` has an invalid key"),
        ("field", "about .stringdata"),
        ("line", "about an unknown field"),
        ("tag", "a value starts with `!`"),
    ];
    for (name, _) in causes {
        world.given(&sync(name, &world.repository.url(), &format!("path: {name}"), ""));
    }
    let events = || serde_json::json!(world.list("Event", Some(&world.name))).to_string();
    for (name, cause) in causes {
        let id = world.fill(&format!("Sync/$NS/{name}"));
        let sync = world.wait_for(&id, |sync| sync["status"].to_string().contains(cause));
        assert_no_canary(&sync.to_string());
        agent.until(&[cause]);
        sandbox::wait_until(&format!("an Event says {cause}"), || events().contains(cause));
        assert_no_canary(&world.run(&["status", "--app", name, "--state-namespace", "$NS"]).all());
    }
    assert_no_canary(&events());
    assert_no_canary(&agent.log());
}

#[test]
fn ordinary_errors_of_the_renderers_stay_useful() {
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";
    let template = "templates/a.yaml";
    for (file, content, expected) in [
        (
            template,
            "{{ required \"Set db.host first\" .Values.host }}",
            "(c/templates/a.yaml:1:3): Set db.host first",
        ),
        (template, "{{ .Values.db.host }}", "nil pointer evaluating interface {}.host"),
        (template, "a: b\nc: d: e", "line 2: mapping values are not allowed"),
        (template, "{{ include \"c.labels\" . }}", "no template \"c.labels\""),
        ("values.schema.json", r#"{"required": ["image"]}"#, "image"),
        ("kustomization.yaml", "resource: [a.yaml]", "unknown field \"resource\""),
        (
            "kustomization.yaml",
            "resources: [a.yaml, b.yaml]",
            "already registered id: ConfigMap.v1.[noGrp]/settings.[noNs]",
        ),
        ("kustomization.yaml", "resources: [gone.yaml]", "`gone.yaml`: it does not exist"),
        (
            "kustomization.yaml",
            "secretGenerator: [{name: s, files: [tls.key]}]",
            "`tls.key`: it does not exist",
        ),
    ] {
        let repository = Repository::init();
        repository.write(file, content);
        if file == "kustomization.yaml" {
            repository.write("a.yaml", map);
            repository.write("b.yaml", map);
        } else {
            repository.write("Chart.yaml", CHART);
        }
        run(&repository, &["plan", "."]).exits(2).says(expected).never_says("***");
    }
}

#[test]
fn a_packed_subchart_gives_its_message_and_not_its_values() {
    let part = Repository::init();
    part.write("sub/Chart.yaml", CHART.replace("name: c", "name: sub"));
    part.write("sub/values.yaml", "password: Qz7k\n");
    part.write("sub/templates/s.yaml", "{{ fail (printf \"too weak: %s\" .Values.password) }}");
    let repository = Repository::init();
    repository.write("Chart.yaml", CHART);
    let mut helm = Command::new(find(Program::Helm).unwrap());
    helm.env_clear().env("HOME", part.path()).current_dir(part.path());
    helm.args(["package", "sub", "--destination"]).arg(repository.path().join("charts"));
    Output::of(helm).succeeds();
    run(&repository, &["plan", "."])
        .exits(2)
        .says("(c/charts/sub/templates/s.yaml:1:3): too weak: ***")
        .says("run `helm template`")
        .never_says("Qz7k");
}

#[test]
fn masking_large_secrets_takes_little_memory() {
    let repository = Repository::init();
    let mut bytes = vec![0; 1_000_000];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    let store = BASE64_STANDARD.encode(bytes);
    repository.write("s.yaml", format!("{SECRET}data: {{store: {store}}}"));
    repository.commit("Add the Secret");
    let copy =
        format!("{}data: {{copy: {}}}", SECRET.replace("Secret", "ConfigMap"), &store[..400]);
    repository.write("m.yaml", copy);
    let mut command = Command::new("/bin/sh");
    command.env_clear().env("HOME", repository.path()).current_dir(repository.path());
    let script = format!("ulimit -d {} && exec \"$0\" diff . --base main", 200 << 10);
    command.args(["-c", &script, env!("CARGO_BIN_EXE_toposync")]);
    Output::of(command).exits(1).says("copy: ").says("***").never_says(&store[..20]);
}

#[test]
fn data_that_slipped_among_the_labels_is_hidden() {
    let repository = Repository::init();
    repository.commit("Start");
    let labels = "labels: {app: shop, password: Qz7k}}\nstringData: {user: me}";
    repository.write("s.yaml", SECRET.replace('}', &format!(", {labels}")));
    let output = run(&repository, &["diff", ".", "--base", "main"]);
    output.exits(1).says("app: shop").says("password: hidden").never_says("Qz7k");
}
