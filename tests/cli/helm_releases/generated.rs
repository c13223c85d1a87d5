//! Charts that generate values and look nothing up.

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::programs::Program;

use super::{Chart, GENERATED, hook};
use crate::harness::objects::*;

const CERTIFICATES: &str = r#"{{- $ca := genCA "db-ca" 365 }}
{{- $cert := genSignedCert "db" nil (list .Values.tag) 365 $ca }}
apiVersion: v1
kind: Secret
metadata: {name: tls}
data: {tls.crt: {{ b64enc $cert.Cert }}, tls.key: {{ b64enc $cert.Key }}, ca.crt: {{ b64enc $ca.Cert }} }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: $NS}
webhooks:
- name: none.example.com
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: $NS, name: none}, caBundle: {{ b64enc $ca.Cert }} }
"#;

#[test]
fn generated_values_stay_and_the_changes_around_them_are_applied() {
    let secret = r#"{{- $password := randAscii 24 }}
apiVersion: v1
kind: Secret
metadata: {name: db}
stringData:
  password: {{ toJson $password }}
  dsn: {{ printf "postgres://%s:%s@db" .Values.user $password | toJson }}
  config: "cookie={{ randAlphaNum 16 }}\nuser={{ .Values.user }}"
  htpasswd: {{ htpasswd "admin" (.Values.password | default "first") | toJson }}
"#;
    let chart = Chart::database(&[Program::Helm], secret);
    chart.repository.write("values.yaml", "{user: admin, tag: one, password: first}");
    let stamps = r#"day: '{{ now | date "2006-01-02" }}', second: '{{ now | unixEpoch }}', tag: {{ .Values.tag }} "#;
    chart.template("stamps", &config_map("stamps", stamps));
    let passing = hook("\"check-{{ randAlpha 8 | lower }}\"", "post-install,post-upgrade");
    chart.template(
        "check",
        &passing.replacen(
            "helm.sh/hook:",
            "helm.sh/hook-delete-policy: hook-succeeded, helm.sh/hook:",
            1,
        ),
    );
    chart.sync(&[]).succeeds().never_says("warning");
    let secret = chart.object("Secret/$NS/db");
    assert_eq!(
        secret["metadata"]["annotations"]["toposync.dev/generated-keys"],
        "config,dsn,htpasswd,password"
    );
    let password = chart.password();
    let config = chart.secret("db", "config");
    let hash = chart.secret("db", "htpasswd");
    let pods = chart.pod_template();
    let second = chart.object("ConfigMap/$NS/stamps")["data"]["second"].clone();
    chart.assert_converged(&[]);

    chart.sync(&["--set", "tag=two"]).succeeds();
    assert_eq!(
        (&chart.object("Secret/$NS/db")["data"], &chart.pod_template()),
        (&secret["data"], &pods)
    );
    assert_eq!(chart.object("ConfigMap/$NS/stamps")["data"]["second"], second);

    chart.sync(&["--set", "user=other,password=second"]).succeeds();
    assert_eq!(chart.secret("db", "dsn"), format!("postgres://other:{password}@db"));
    assert_eq!(chart.secret("db", "config"), config.replace("admin", "other"));
    assert_eq!(chart.password(), password);
    assert!(chart.secret("db", "htpasswd") != hash && chart.pod_template() != pods);
}

#[test]
fn the_settings_rotate_a_secret_once_for_each_token() {
    let chart = Chart::database(&[Program::Helm], GENERATED);
    chart.sync(&[]).succeeds();
    let password = chart.password();
    let pods = chart.pod_template();
    chart.repository.write(".toposync.yaml", "helm: {rotate: {db: 2031-01}}");
    chart.sync(&["--dry-run"]).succeeds();
    assert_eq!(chart.password(), password);
    chart.sync(&[]).succeeds();
    assert!(chart.password() != password && chart.pod_template() != pods);
    chart.assert_converged(&[]);
}

#[test]
fn certificates_stay_until_their_names_change_and_always_fit_their_bundle() {
    let chart = Chart::new();
    chart.template("tls", CERTIFICATES);
    let bundle = || {
        let webhook = &chart.object("ValidatingWebhookConfiguration/$NS")["webhooks"][0];
        let encoded = webhook["clientConfig"]["caBundle"].as_str().unwrap();
        String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
    };
    chart.sync(&[]).succeeds();
    let first = chart.secret("tls", "tls.crt");
    chart.delete(&chart.fill("ValidatingWebhookConfiguration/$NS"));
    chart.sync(&[]).succeeds();
    assert_eq!(
        (&chart.secret("tls", "tls.crt"), chart.secret("tls", "ca.crt")),
        (&first, bundle())
    );

    chart.sync(&["--set", "tag=two"]).succeeds().says("its names or its lifetime have changed");
    assert_ne!(chart.secret("tls", "tls.crt"), first);
    assert_eq!(chart.secret("tls", "ca.crt"), bundle());
}

#[test]
fn of_two_first_syncs_the_second_keeps_what_the_first_generated() {
    let chart = Chart::new();
    chart.template("secret", GENERATED);
    chart.given(&namespace("toposync-system"));
    chart.given(
        "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: toposync-system, name: toposync.$NS}, \
         spec: {holderIdentity: someone, leaseDurationSeconds: 600}}",
    );
    let mut syncs = [chart.start_sync(&[]), chart.start_sync(&[])];
    for sync in &mut syncs {
        sync.until("locked", "someone");
    }
    chart.delete(&chart.fill("Lease/toposync-system/toposync.$NS"));
    for sync in syncs {
        sync.finish().succeeds();
    }
    assert_eq!(chart.writes_to("Secret/$NS/db").len(), 1);
}

#[test]
fn a_checksum_in_a_packed_subchart_changes_with_its_inputs_and_with_nothing_else() {
    let chart = Chart::new();
    let checksum = r#"checksum/all: '{{ print (include (print .Template.BasePath "/secret.yaml") .) .Values.mode | sha256sum | trunc 32 }}'"#;
    let month = r#"month: '{{ dateInZone "2006-01" now "UTC" }}', other: '{{ .Values.other }}'"#;
    chart.template(
        "secret",
        &GENERATED.replace("randAlphaNum 20", "print .Values.salt (randAlphaNum 20) | sha256sum"),
    );
    chart.template("deployment", &deployment("db", checksum, ""));
    chart.template("map", &config_map("map", month));
    chart.repository.write(".helmignore", ".git/\n");
    chart.helm(&["package", ".", "--destination", "outer/charts"]).succeeds();
    chart.repository.write("outer/Chart.yaml", "{apiVersion: v2, name: outer, version: 1.0.0}");
    let sync = |values: &str| chart.sync(&["--path", "outer", "--set", values]);
    sync("db.other=one").succeeds();
    let password = chart.password();
    let pods = chart.pod_template();

    chart.change("ConfigMap/$NS/map", serde_json::json!({"data": {"month": "2001-02"}}));
    sync("db.other=two").succeeds().never_says("warning");
    assert_eq!(chart.object("ConfigMap/$NS/map")["data"]["month"], "2001-02");
    assert_eq!(chart.pod_template(), pods);
    sync("db.other=two,db.mode=fast").succeeds();
    assert_ne!(chart.pod_template(), pods);
    sync("db.salt=new")
        .succeeds()
        .says("the chart now generates it in another way")
        .says("--rotate db/password");
    assert_eq!(chart.password(), password);
}

#[test]
fn a_preview_without_a_cluster_shows_new_inputs_of_a_generated_value_and_a_rotation() {
    let chart = Chart::new();
    chart.template("secret", &secret("db", "dsn: '{{ .Values.user }}:{{ randAlphaNum 20 }}@db'"));
    chart.repository.commit("Add the chart");
    let diff = || chart.run(&["diff", ".", "--base", "HEAD"]);
    chart.repository.write("values.yaml", "{user: admin, tag: two}");
    diff().succeeds();
    chart.repository.write("values.yaml", "{user: other}");
    diff().exits(1).says("dsn: hidden (new)");
    chart.repository.write("values.yaml", "{user: admin}");
    chart.repository.write(".toposync.yaml", "helm: {rotate: {db: first}}");
    diff().exits(1).says("toposync.dev/rotated");
}
