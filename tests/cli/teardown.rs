//! Taking a whole app down, under stand-in operators that work only while a real one could.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;

use crate::harness::World;
use crate::harness::objects::*;

pub fn nifi_stack() -> String {
    let nifi = |kind: &str, name: &str, spec: &str| {
        object("nifi.konpyutaika.com/v1", kind, name, &format!("spec: {{{spec}}}"))
    };
    let user = |name: &str| {
        nifi("NifiUser", name, &format!("clusterRef: {{name: flows}}, secretName: {name}-cert"))
    };
    [
        sandbox::manifests::nifikop("$NS"),
        nifi("NifiCluster", "flows", "nodes: [{id: 0}]"),
        user("a"),
        user("b"),
    ]
    .join("\n---\n")
}

/// Installs and removes a stack twice: by `delete`, and by a commit that drops all of it.
/// `resources` are in the order in which they have to go.
fn comes_down_cleanly(
    world: &World,
    stack: &str,
    operator: &str,
    crd: &str,
    resources: [&str; 3],
    check: impl Fn(&World),
) {
    for by_commit in [false, true] {
        let mut world = world.neighbour();
        // Both rounds use the namespace that the stand-in watches.
        world.name = operator.split('/').nth(1).unwrap().trim_end_matches("-own").to_owned();
        world.call_custom_kinds_harmless();
        world.declare(&[&namespace("$NS-own"), &in_own_namespace(stack)]);
        world.sync(&[]).succeeds();
        for id in resources {
            world.wait_for(&world.fill(id), |object| object["metadata"]["finalizers"].is_array());
        }
        let applies = world.writes().len();

        world.declare(&[]);
        if by_commit { world.sync(&["--allow", "mass"]) } else { world.tear_down(&[]) }
            .succeeds()
            .says("10 deleted");
        let name = operator.rsplit('/').next().unwrap();
        let (binding, role, account) = (
            format!("ClusterRoleBinding/{name}"),
            format!("ClusterRole/{name}"),
            format!("ServiceAccount/$NS-own/{name}"),
        );
        for member in &resources[..2] {
            world.assert_deleted_in_order(&[member, resources[2], operator, &binding, &role, crd]);
        }
        world.assert_deleted_in_order(&[&binding, &account, crd]);
        world.assert_deleted_in_order(&[&account, "Namespace/$NS-own"]);
        assert!(!world.has("Namespace/$NS-own") && !world.has(crd));
        // With nothing but deletes, no finalizer can have been touched.
        assert!(
            world.writes()[applies..]
                .iter()
                .all(|entry| entry.verb == "delete" || entry.namespace == "toposync-system")
        );
        check(&world);
    }
}

#[test]
fn a_nifi_stack_comes_down_in_order_and_no_secret_is_resurrected() {
    let world = World::alone();
    let operator = world.fill("Deployment/$NS-own/nifikop");
    let _operator = world.nifikop(&operator);
    let resources = ["NifiUser/$NS-own/a", "NifiUser/$NS-own/b", "NifiCluster/$NS-own/flows"];
    comes_down_cleanly(
        &world,
        &nifi_stack(),
        &operator,
        "CustomResourceDefinition/nifiusers.nifi.konpyutaika.com",
        resources,
        |world| {
            let (audit, start) = (world.audit(), world.requests()[0].received);
            for secret in ["Secret/$NS-own/a-cert", "Secret/$NS-own/b-cert"] {
                let made = audit.entries.iter().filter(|entry| {
                    entry.received > start && entry.code == 201 && entry.is(&world.fill(secret))
                });
                assert_eq!(made.count(), 1, "{secret}");
            }
        },
    );
}

#[test]
fn an_operator_that_no_pack_knows_comes_down_in_order() {
    let world = World::alone();
    let operator = world.fill("Deployment/$NS-own/widget-operator");
    let _operator = world.widgets(&operator);
    let stack = [widget_stack(), widget("a", ""), widget("b", "")].join("\n---\n");
    let resources = ["Widget/$NS-own/a", "Widget/$NS-own/b", "Workshop/$NS-own/main"];
    comes_down_cleanly(
        &world,
        &stack,
        &operator,
        "CustomResourceDefinition/widgets.widgets.example.com",
        resources,
        |world| {
            assert!(
                world.deletes().iter().all(|entry| entry.resource != "configmaps"),
                "an operator's children are left to it"
            );
        },
    );
}

#[test]
fn topics_go_before_their_kafka_and_only_by_consent() {
    let world = World::alone();
    let _operator = world.strimzi(&world.fill("Deployment/$NS/strimzi-operator"));
    // From this version on, the stand-in gives topics their finalizer.
    let stack = kafka_stack("internal").replace("strimzi-operator:1", "strimzi-operator:2");
    world.declare(&[
        &stack,
        &kafka_member("KafkaTopic", "orders", ""),
        &config_map("unrelated", ""),
    ]);
    world.sync(&[]).succeeds();
    world.wait_for(&world.fill("KafkaTopic/$NS/orders"), |topic| {
        topic["metadata"]["finalizers"].is_array()
    });

    let held = world.tear_down(&[]);
    held.exits(4)
        .says("deleting it loses the topic's records")
        .says(&world.fill("toposync delete --app $NS --yes --timeout 120s --allow data"));
    assert_eq!(
        world.deletes().iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>(),
        ["unrelated"]
    );
    world.tear_down(&["--allow", "data"]).succeeds();
    world.assert_deleted_in_order(&[
        "KafkaTopic/$NS/orders",
        "Kafka/$NS/events",
        "KafkaNodePool/$NS/brokers",
        "Deployment/$NS/strimzi-operator",
    ]);
}

#[test]
fn a_finalizer_that_never_clears_holds_only_its_branch_and_is_explained() {
    let world = World::alone();
    world.call_custom_kinds_harmless();
    let _operator = world.widgets(&world.fill("Deployment/$NS/widget-operator"));
    world.declare(&[
        &widget_stack(),
        &widget("stuck", "stuck: true"),
        &widget("fine", ""),
        &deployment("web", "", ""),
    ]);
    world.sync(&[]).succeeds();

    let mut first = world.start_teardown(&[]);
    ["Widget/$NS/fine", "Deployment/$NS/web"]
        .iter()
        .for_each(|id| world.wait_gone(&world.fill(id)));
    first.until("waiting", "stuck");
    first.signal("TERM");
    first.finish().exits(3);
    let output = world.tear_down(&["--timeout", "6s"]);
    output.exits(3).says("it has the finalizer widgets.example.com/cleanup");
    output
        .says(&world.fill("up to Deployment/$NS/widget-operator, which is running"))
        .says(&world.fill("Widget/$NS/stuck has to go first"));
    assert!(
        !world.has("Widget/$NS/fine")
            && !world.has("Deployment/$NS/web")
            && world.has("Workshop/$NS/main")
    );

    let writes = world.writes().len();
    world.sync(&[]).exits(4).says("has begun and not finished");
    assert_eq!(world.writes().len(), writes);
    world
        .run(&["status", "--app", "$NS"])
        .succeeds()
        .says("teardown unfinished")
        .says("terminating");

    world.change("Deployment/$NS/widget-operator", json!({"spec": {"replicas": 0}}));
    world.tear_down(&["--timeout", "6s"]).exits(3).says("which is not running: it is scaled to 0");
    world.change("Deployment/$NS/widget-operator", json!({"spec": {"replicas": 1}}));
    world.change("Widget/$NS/stuck", json!({"spec": {"stuck": false}}));
    world.tear_down(&[]).succeeds();
    assert!(!world.has("CustomResourceDefinition/widgets.widgets.example.com"));
}

#[test]
fn an_operator_outlasts_the_children_that_need_it() {
    let world = World::alone();
    world.call_custom_kinds_harmless();
    let _operator = world.widgets(&world.fill("Deployment/$NS/widget-operator"));
    // The Workshop is someone else's, so nothing but its finalizer ties the child to the app's operator.
    let (crds, operator) = sandbox::manifests::widgets("$NS")
        .split_once("apiVersion: v1\nkind: ServiceAccount")
        .map(|(crds, rest)| {
            (crds.to_owned(), format!("apiVersion: v1\nkind: ServiceAccount{rest}"))
        })
        .unwrap();
    world.given(&crds);
    world.declare(&[&operator, &config_map("parent", "")]);
    world.sync(&[]).succeeds();
    let owner = format!(
        "ownerReferences: [{{apiVersion: v1, kind: ConfigMap, name: parent, uid: {}}}]",
        world.object("ConfigMap/$NS/parent")["metadata"]["uid"]
    );
    world.given(&object("widgets.example.com/v1", "Workshop", "main", "spec: {}"));
    world.given(&with_metadata(&widget("child", ""), &owner));
    for id in ["Widget/$NS/child", "Workshop/$NS/main"] {
        world.wait_for(&world.fill(id), |object| object["metadata"]["finalizers"].is_array());
    }

    world
        .tear_down(&["--dry-run"])
        .exits(4)
        .says(&world.fill("Workshop/$NS/main still needs it"))
        .says("--allow foreign");
    world.tear_down(&["--allow", "foreign"]).succeeds();
    assert!(!world.has("Widget/$NS/child") && !world.has("Deployment/$NS/widget-operator"));
}

#[test]
fn registrations_go_before_their_backends_and_the_namespace_last() {
    let world = World::alone();
    let api = in_own_namespace(
        &[crate::admission::broken_api_service(), deployment("metrics", "", "")].join("\n---\n"),
    );
    world.declare(&[&namespace("$NS-own"), &api]);
    world.sync(&["--no-wait"]).succeeds();
    let registration = "APIService/v1.broken.example.com";
    world.change(registration, json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let mut run = world.start_teardown(&[]);
    run.until("waiting", "example.com/hold");
    assert_eq!(world.deletes().len(), 1);
    world.change(registration, json!({"metadata": {"finalizers": null}}));
    run.finish().succeeds();
    world.assert_deleted_in_order(&[
        "APIService/v1.broken.example.com",
        "Deployment/$NS-own/metrics",
        "Namespace/$NS-own",
    ]);
}

#[test]
fn delete_asks_first_and_leaves_a_tombstone() {
    let world = World::shared();
    world.tear_down(&[]).exits(2).says("there is no app");
    world.declare(&[&deployment("web", "", &mounts_config_map("web")), &config_map("web", "")]);
    world.sync(&[]).succeeds();
    let writes = world.writes().len();
    world.run(&["delete", "--app", "$NS"]).exits(2).says("--yes");
    world
        .tear_down(&["--dry-run"])
        .succeeds()
        .says(&world.fill("delete   Deployment/$NS/web\ndelete   ConfigMap/$NS/web\n"));
    world.tear_down(&["--cluster-id", "other"]).exits(4);

    // `script` lends the command a terminal.
    let on_terminal = || {
        let mut script = std::process::Command::new("script");
        let command =
            world.fill(&format!("exec '{}' delete --app $NS", env!("CARGO_BIN_EXE_toposync")));
        script
            .args(["-qec", &command, "/dev/null"])
            .env("KUBECONFIG", &world.user.kubeconfig)
            .env("TERM", "xterm");
        script
    };
    let mut asking = on_terminal().stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut shown = BufReader::new(asking.stdout.take().unwrap());
    let mut text = Vec::new();
    while !String::from_utf8_lossy(&text).contains("Type yes") {
        assert_ne!(shown.read_until(b':', &mut text).unwrap(), 0, "it did not ask");
    }
    let ctrl_c = [3];
    asking.stdin.as_ref().unwrap().write_all(&ctrl_c).unwrap();
    sandbox::wait_until("Ctrl-C has ended it", || asking.try_wait().unwrap().is_some());
    assert_eq!(asking.wait().unwrap().code(), Some(2));

    let answer = |text: &str| {
        world.repository.write(".answer", text);
        let mut script = on_terminal();
        script.stdin(std::fs::File::open(world.repository.path().join(".answer")).unwrap());
        crate::harness::Output::of(script)
    };
    answer("no\n").exits(2).says("Delete 2 objects").says("nothing was deleted");
    assert_eq!(world.writes().len(), writes);
    answer("yes\n").succeeds().says("2 deleted");

    let writes = world.writes().len();
    world.tear_down(&[]).succeeds();
    assert_eq!(world.writes().len(), writes);
    world.run(&["status", "--app", "$NS"]).succeeds().says("deleted, no objects");
    world.sync(&[]).succeeds().says("2 created");
}

#[test]
fn an_unfinished_teardown_can_be_given_up() {
    let world = World::shared();
    world.declare(&[
        &annotated(&claim("data", "none"), "toposync.dev/wait: never"),
        &config_map("a", ""),
    ]);
    world.sync(&[]).succeeds();
    world.tear_down(&[]).exits(4);
    world.sync(&[]).exits(4).says("toposync resume");
    world.run(&["resume", "--app", "$NS"]).succeeds();
    world.sync(&[]).succeeds().says("1 created, 1 unchanged");
}
