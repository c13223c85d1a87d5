//! Moving a release from Helm, and back.

use sandbox::programs::Program;

use super::{Chart, GENERATED, LOOKED_UP, hook};
use crate::harness::objects::*;

fn assert_adoption_changes_nothing(helm: &'static [Program], secret: &str) {
    let chart = Chart::database(helm, secret);
    chart.template(
        "release",
        &config_map("release", "v: '{{ .Release.Revision }} {{ .Release.IsUpgrade }}'"),
    );
    chart.helm_install();
    let password = chart.password();
    let pods = chart.pod_template();

    chart.sync(&["--adopt"]).succeeds().says("Helm no longer sees the release");
    assert_eq!(chart.object("ConfigMap/$NS/release")["data"]["v"], "2 true");
    let annotations = &chart.object("Secret/$NS/db")["metadata"]["annotations"];
    assert_eq!(annotations["toposync.dev/generated-keys"], "password");
    chart.assert_converged(&[]);
    chart.assert_agent_changes_nothing();
    chart.helm(&["rollback", "$NS", "1"]).exits(1).says("not found");
    chart.helm(&["uninstall", "$NS"]).exits(1).says("not found");
    assert_eq!((chart.password(), chart.pod_template()), (password, pods));
}

#[test]
fn adoption_keeps_a_looked_up_password_and_rolls_no_pod() {
    assert_adoption_changes_nothing(&[Program::Helm], LOOKED_UP);
}

#[test]
fn adoption_keeps_a_generated_password_and_rolls_no_pod() {
    assert_adoption_changes_nothing(&[Program::Helm], GENERATED);
}

#[test]
fn adoption_from_helm_3_keeps_the_password_and_rolls_no_pod() {
    assert_adoption_changes_nothing(&[Program::Helm3], LOOKED_UP);
}

#[test]
fn helm_keeps_what_plain_manifests_have_not_adopted_and_nothing_else() {
    let chart = Chart::new();
    chart.template("taken", &config_map("taken", "v: {{ .Values.tag }} "));
    chart.template("left", &config_map("left", "v: {{ .Values.tag }} "));
    chart.template("cleanup", &hook("cleanup", "pre-delete"));
    chart.helm_install();
    chart.helm(&["upgrade", "$NS", ".", "--set", "tag=two"]).succeeds();
    chart.repository.write("plain/taken.yaml", chart.fill(&config_map("taken", "v: mine")));

    chart.sync(&["--path", "plain"]).exits(4);
    chart.sync(&["--path", "plain", "--adopt", "--dry-run"]).succeeds();
    chart.helm(&["get", "manifest", "$NS"]).says("taken");
    chart.sync(&["--path", "plain", "--adopt"]).succeeds().says("still has ConfigMap/");
    chart.assert_applied_in_order(&["Secret/$NS/sh.helm.release.v1.$NS.v2", "ConfigMap/$NS/taken"]);

    chart.helm(&["rollback", "$NS", "1"]).succeeds();
    assert_eq!(chart.object("ConfigMap/$NS/left")["data"]["v"], "one");
    chart.helm(&["uninstall", "$NS"]).succeeds();
    assert_eq!(chart.object("ConfigMap/$NS/taken")["data"]["v"], "mine");
    assert!(!chart.has("ConfigMap/$NS/left") && !chart.has("Job/$NS/cleanup"));
    assert!(chart.has("Secret/$NS/sh.helm.release.v1.$NS.v2.before-toposync"));
}

#[test]
fn a_release_goes_back_to_helm_with_its_history() {
    let chart = Chart::new();
    chart.template("secret", LOOKED_UP);
    chart.helm_install();
    let password = chart.password();
    chart.sync(&["--adopt"]).succeeds();

    let mut relabel = chart.kubectl();
    relabel.args(["label", "secret", "-n", &chart.name, "--overwrite", "owner=helm", "-l"]);
    assert!(relabel.arg(chart.fill("owner=toposync,name=$NS")).output().unwrap().status.success());
    chart.delete(&chart.fill("Secret/toposync-system/toposync.$NS"));
    chart
        .helm(&["upgrade", "$NS", ".", "--take-ownership", "--force-conflicts"])
        .succeeds()
        .says("REVISION: 2");
    assert_eq!(chart.password(), password);
    chart.sync(&[]).exits(4).says("is managed by");
}
