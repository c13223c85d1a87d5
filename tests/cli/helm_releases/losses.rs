//! Changes that would cost a chart's Secret its values.

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Chart, GENERATED};
use crate::harness::objects::*;

#[test]
fn an_update_that_drops_or_empties_a_generated_key_is_held() {
    let chart = Chart::new();
    chart.template("secret", GENERATED);
    chart.sync(&[]).succeeds();
    chart.repository.commit("Add the chart");
    let password = chart.password();
    let loss = "loses the values of `password`";
    for keys in ["user: a, password: ''", "user: a, renamed: '{{ randAlphaNum 20 }}'"] {
        chart.template("secret", &secret("db", keys));
        chart.run(&["diff", ".", "--base", "HEAD"]).says(loss);
        chart.sync(&[]).exits(4).says(loss);
    }
    chart.template("secret", &secret("db", "password: '{{ randAlphaNum 20 }}'"));
    chart.sync(&[]).succeeds();
    assert_eq!(chart.password(), password);

    chart.template("secret", &secret("db", "user: a"));
    chart.go_ahead(chart.sync(&[]).exits(4)).succeeds();
    assert!(chart.object("Secret/$NS/db")["data"]["password"].is_null());
}

#[test]
fn taking_a_secret_from_helm_is_no_consent_to_other_values() {
    let chart = Chart::new();
    chart.template("secret", &secret("db", "password: '{{ .Values.tag }}'"));
    chart.helm_install();
    chart.helm(&["upgrade", "$NS", ".", "--set", "tag=real"]).succeeds();
    let held = chart.sync(&["--adopt"]);
    held.exits(4).says("loses the values of `password`");
    assert_eq!(chart.password(), "real");
    chart.go_ahead(&held).succeeds();
    assert_eq!(chart.password(), "one");
}

#[test]
fn a_token_that_leaves_the_settings_and_comes_back_rotates_nothing() {
    let chart = Chart::new();
    chart.template("secret", GENERATED);
    let token = "helm: {rotate: {db/password: one}}";
    let passwords = [token, "helm: {}", token].map(|settings| {
        chart.repository.write(".toposync.yaml", settings);
        chart.sync(&[]).succeeds();
        chart.password()
    });
    assert!(passwords.iter().all(|password| *password == passwords[0]));
    chart.assert_converged(&[]);
}

#[test]
fn a_rotation_reaches_encoded_copies_and_names_what_it_leaves() {
    let chart = Chart::new();
    let client =
        r#"auth: '{{ printf "u:%s" $password | b64enc }}', sum: '{{ sha1sum $password }}'"#;
    let secrets = [secret("db", "password: '{{ $password }}'"), secret("client", client)];
    let secrets = secrets.join("\n---\n");
    chart.template("secrets", &format!("{{{{ $password := randAlphaNum 20 }}}}\n{secrets}"));
    chart.sync(&[]).succeeds();
    let first = chart.password();

    let rotation = chart.sync(&["--rotate", "db"]);
    rotation.succeeds().says("replaces its generated values").says("client/sum");
    assert_ne!(chart.password(), first);
    let auth = BASE64_STANDARD.encode(format!("u:{}", chart.password()));
    assert_eq!(chart.secret("client", "auth"), auth);

    chart.delete(&chart.fill("Secret/$NS/db"));
    chart.sync(&[]).succeeds().says("comes back with newly generated values");
}

#[test]
fn a_hook_that_runs_only_at_install_is_not_said_to_be_rotated() {
    let chart = Chart::new();
    let once = secret("db", "password: '{{ randAlphaNum 20 }}'");
    chart.template("secret", &annotated(&once, "helm.sh/hook: pre-install"));
    chart.template("map", &config_map("map", ""));
    chart.sync(&[]).succeeds();
    chart.sync(&["--rotate", "db"]).exits(2).says("no upgrade runs this hook");
}

#[test]
fn a_preview_does_not_vouch_for_what_only_an_upgrade_renders() {
    let chart = Chart::new();
    let on_upgrade = |data: &str| {
        format!("{{{{ if .Release.IsUpgrade }}}}\n{}\n{{{{ end }}}}", config_map("late", data))
    };
    chart.template("secret", GENERATED);
    chart.template("map", &config_map("map", "v: {{ .Values.user }} "));
    chart.template("late", &on_upgrade("v: {{ .Values.tag }} "));
    chart.repository.commit("Add the chart");
    let diff = || chart.run(&["diff", ".", "--base", "HEAD"]);
    let risk = "a sync may do more with templates/late.yaml";

    chart.repository.write("values.yaml", "{user: admin, tag: two}");
    diff().says(risk).never_says("No changes");
    chart.repository.write("values.yaml", "{user: other, tag: one}");
    diff().exits(1).never_says(risk);
    chart.template("late", &on_upgrade("v: edited"));
    diff().says(risk);
    chart.template("secret", "{{/* Removed. */}}");
    diff().says("which the source cannot give again");
}

/// Leaves the inventory and the Secret `db` with only what 0.1.0 wrote.
fn forget_generated_values(chart: &Chart) {
    let id = "Secret/toposync-system/toposync.$NS";
    let shard = BASE64_STANDARD.decode(chart.object(id)["data"]["shard"].as_str().unwrap());
    let mut inventory: Value = serde_json::from_reader(GzDecoder::new(&*shard.unwrap())).unwrap();
    let forget = |object: &mut Value, fields: [&str; 2]| {
        object.as_object_mut().unwrap().retain(|field, _| !fields.contains(&field.as_str()))
    };
    forget(&mut inventory, ["releases", "inputs"]);
    for entry in inventory["objects"].as_array_mut().unwrap() {
        forget(entry, ["file", "keys"]);
    }
    let mut shard = GzEncoder::new(Vec::new(), Compression::fast());
    serde_json::to_writer(&mut shard, &inventory).unwrap();
    let shard = shard.finish().unwrap();
    let digest = &format!("{:x}", Sha256::digest(&shard))[..32];
    let [shard, digest] = [&shard, digest.as_bytes()].map(|it| BASE64_STANDARD.encode(it));
    chart.change(id, json!({"data": {"shard": shard, "digest": digest}}));
    let annotations = json!({"toposync.dev/generated-keys": null});
    chart.change("Secret/$NS/db", json!({"metadata": {"annotations": annotations}}));
}

#[test]
fn a_secret_that_an_earlier_version_generated_is_not_deleted_unasked() {
    let chart = Chart::new();
    let unless_found = r#"{{ if not (lookup "v1" "Secret" "$NS" "db") }}"#;
    chart.template("secret", &format!("{unless_found}\n{GENERATED}{{{{ end }}}}"));
    let labelled =
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: map, labels: {helm.sh/chart: db}}}";
    chart.template("map", labelled);
    chart.sync(&[]).succeeds();
    let password = chart.password();
    forget_generated_values(&chart);

    chart.sync(&[]).exits(4).says("it may have values that a chart generated");
    chart.tear_down(&[]).exits(4).says("it may have a generated password");
    assert_eq!(chart.password(), password);
}
