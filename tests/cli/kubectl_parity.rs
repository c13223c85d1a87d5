//! The manifest reader against the real kubectl.

use std::path::Path;
use std::process::Command;

use sandbox::Repository;
use sandbox::programs::{Program, find};
use serde_json::Value;

use crate::harness::{Output, toposync};

const HEAD: &str = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: a}\n";

fn sorted(mut objects: Vec<Value>) -> Vec<Value> {
    objects
        .sort_by_key(|object| (object["kind"].to_string(), object["metadata"]["name"].to_string()));
    // kubectl prints a huge whole float without an exponent, which reads back as an integer.
    fn floats(value: &mut Value) {
        match value {
            Value::Number(number) if !number.is_i64() => *value = number.as_f64().into(),
            Value::Array(items) => items.iter_mut().for_each(floats),
            Value::Object(map) => map.values_mut().for_each(floats),
            _ => {}
        }
    }
    objects.iter_mut().for_each(floats);
    objects
}

/// `None` where kubectl rejects the input.
fn by_kubectl(path: &Path) -> Option<Vec<Value>> {
    let mut kubectl = Command::new(find(Program::Kubectl).unwrap());
    kubectl
        .env_clear()
        .env("KUBECONFIG", "/dev/null")
        .args(["patch", "--local", "--type=merge", "-p", "{}", "-o", "json", "-R", "-f"])
        .arg(path);
    let output = kubectl.output().unwrap();
    let objects =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap);
    output.status.success().then(|| sorted(objects.collect()))
}

fn render(path: &Path, format: &str) -> Output {
    let mut command = toposync(path.parent().unwrap());
    command.arg("render").arg(path).args(["-o", format]);
    Output::of(command)
}

/// Both read the input alike, and kubectl reads toposync's YAML back to the same objects.
#[track_caller]
fn assert_same(path: &Path, what: &str) {
    let expected = by_kubectl(path).unwrap_or_else(|| panic!("kubectl rejects {what}"));
    assert_eq!(
        sorted(render(path, "json").succeeds().json()["items"].as_array().unwrap().clone()),
        expected,
        "{what}"
    );
    let again = Repository::init();
    again.write("again.yaml", render(path, "yaml").stdout);
    assert_eq!(
        by_kubectl(&again.path().join("again.yaml")),
        Some(expected),
        "{what}, written and read again"
    );
}

fn assert_same_text(content: impl AsRef<[u8]>) {
    let directory = Repository::init();
    directory.write("input.yaml", &content);
    assert_same(&directory.path().join("input.yaml"), &String::from_utf8_lossy(content.as_ref()));
}

#[test]
fn scalars_as_values_and_as_keys() {
    let words = "y Y n N yes Yes YES yEs no No on On OFF off true True TRUE tRUE false 0644 0400 08 0o17 0O17 0x1F 0X1f 0x -0x10 \
                 0b11 -0b11 0b-1 1_000 1__0 _1 0_8 +1 -0 1.0 1.50 .5 +.5 1. 1e3 1E+3 1e-7 1e21 1e400 .1_0 ._1 123456.7 1234567.5 1:30 \
                 2001-01-01 2001-12-14t21:59:43.10-05:00 = =~ 1.2.3 12e03 0.1234567891 9223372036854775807 inf nan -x +";
    let values_only = "~ null Null NULL nULL << 18446744073709551615 99999999999999999999 -9223372036854775809 -0.0";
    let mut text = format!("{HEAD}spec:\n");
    for word in words.split_whitespace() {
        text += &format!("- {word}: {word}\n- '{word}': \"{word}\"\n");
    }
    text.extend(values_only.split(' ').map(|word| format!("- {word}\n")));
    assert_same_text(
        text + "- [!!str 1, !!int '1', !!float 1, !!bool yes, !!binary aGk=, !custom 1, ! 1]\n- .inf: a\n",
    );
}

#[test]
fn random_number_like_scalars() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut word = || {
        (0..random.usize(1..7))
            .map(|_| char::from(*random.choice(b"00011789_.+-eExXob").unwrap()))
            .collect::<String>()
    };
    let lines: String = (0..4000)
        .map(|_| word())
        .filter(|word| word != "-")
        .map(|word| format!("- {word}\n"))
        .collect();
    assert_same_text(format!("{HEAD}spec:\n{lines}"));
}

#[test]
fn merges_and_repeated_keys() {
    assert_same_text(format!(
        "{HEAD}one: &one {{x: 1, y: 1}}\ntwo: &two {{x: 2, z: 2}}\nafter: {{<<: *one, x: 0}}\nbefore: {{x: 0, <<: *one}}\n\
         list: {{<<: [*one, *two]}}\ntwice: {{<<: *one, <<: *two}}\ntagged: {{!!merge <<: *one}}\nquoted: {{'<<': *one}}\n\
         inline: {{<<: {{a: b}}}}\nrepeated: {{a: 1, a: 2}}\nname: &name key\nalias: {{*name : *name}}\n"
    ));
}

#[test]
fn strings_and_block_scalars() {
    assert_same_text(format!(
        "{HEAD}literal: |\n  a\n  ---\n\n   b\nfolded: >-\n  a\n  b\n\n  c\nkept: |+\n  a\n\nindented: |2\n    a\n\
         plain: a\n  b # comment\nsingle: 'it''s\n  here'\ndouble: \"\\x41\\u00e9\\U0001F600\\t\\\n  \\\"\\0\"\nflow: [a,\nb]\nlast: |\n  no newline"
    ));
}

#[test]
fn documents_line_endings_and_encodings() {
    let second = HEAD.replace("name: a", "name: b");
    let text = format!(
        "# comment\n---\n---\n{HEAD}text: |\n  é\n  ---\n---   \n# only a comment\n--- # comment\n{second}...\n---\n"
    );
    assert_same_text(&text);
    assert_same_text(text.replace('\n', "\r\n"));
    assert_same_text(format!("\u{feff}{HEAD}"));
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_same_text(
            format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect::<Vec<u8>>(),
        );
    }
}

#[test]
fn json_and_lists() {
    let object = |name: &str| {
        format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}}}"#)
    };
    assert_same_text(format!("{}{}\n{}", object("a"), object("b"), object("c")));
    assert_same_text(
        "{\n\t\"apiVersion\":\"x/v1\",\"kind\":\"A\",\n\t\"metadata\":{\"name\":\"a\"},\n\t\"s\"\n:[1.0,1E3,-0.5,\"\\ud83d\\ude00\\/\",\"yes\",\"\u{7f}\"]}",
    );
    assert_same_text(format!(
        "apiVersion: v1\nkind: List\nitems: [{}]\n---\napiVersion: v1\nkind: ConfigMapList\nitems: [{{metadata: {{name: b}}}}, {}]\n---\n\
         apiVersion: v1\nkind: List\nitems: []\n---\n{}spec: {{items: [a]}}\n",
        object("a"),
        object("c"),
        HEAD.replace("Sample", "AllowList"),
    ));
}

#[test]
fn what_kubectl_rejects_is_rejected() {
    let directory = Repository::init();
    for tail in [
        "a: .inf",
        "~: a",
        "[a]: b",
        "a: *b",
        "<<: 1",
        "a: !!int b",
        "a:\n\tb: c",
        "a: b: c",
        "a: 'b",
        "a: \"\\q\"",
        "---\napiVersion: v1",
        "---\n- a",
    ] {
        directory.write("input.yaml", format!("{HEAD}{tail}\n"));
        let path = directory.path().join("input.yaml");
        assert_eq!(by_kubectl(&path), None, "{tail}");
        render(&path, "json").exits(2).says("input.yaml:");
    }
}

#[test]
#[ignore = "needs TOPOSYNC_CORPUS"]
fn upstream_manifests() {
    for name in ["strimzi", "nifikop", "flux"] {
        assert_same(&crate::corpus::corpus(name), name);
    }
}
