//! Sources that hold a Secret's value, and the slips that people make in them.

use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;

/// Every value has this in it.
const CANARY: &str = "Qz7k";
const VALUES: &[&[u8]] = &[
    b"Qz7k",
    b"Qz7kLongerValue91",
    b"*Qz7k-star",
    b"colon: Qz7k",
    b"a,Qz7k",
    b"{{Qz7k",
    b"it's \"Qz7k\"",
    b"Qz7k\xe9t\xe9",
    b"Qz7kPadded==",
    b"\"-----BEGIN\nMIIEQz7k\n-----END\"",
];

const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\n  labels:\n    a: b\n";
const CHART: &str = "apiVersion: v2\nname: c\nversion: 1.0.0\n";

/// What a slip replaces, and with what.
const SLIPS: &[(&str, &str)] = &[
    (": ", ":"),
    (": ", "="),
    (": ", " "),
    ("=", ": "),
    ("=", " "),
    ("password: ", ""),
    ("password=", ""),
    ("password", "export password"),
    ("\n  ", "\n"),
    ("\n  ", "\n    "),
    ("\n  ", "\n\t"),
    ("\n", " "),
    ("\n", "\n  "),
    ("- ", ""),
    ("---\n", ""),
    ("}", ""),
    ("\"", ""),
    ("Secret", "secret"),
    ("Secret", "Secert"),
    ("v1", "v2"),
    ("v1", "example.com/v1"),
    ("stringData", "stringdata"),
    ("stringData", "data"),
    ("stringData:\n", ""),
    ("List", "list"),
    ("literals", "files"),
    ("literals", "envs"),
    ("patch:", "path:"),
    ("values:", "valuesFiles:"),
    (" | quote", ""),
    ("quote", "int | fail"),
];

/// The first file has `VALUE` in it.
fn sources() -> Vec<Vec<(&'static str, String)>> {
    let secret = |value: &str| format!("{SECRET}stringData:\n  password: {value}\n");
    let plain = secret("VALUE");
    let nested = plain.replace('\n', "\n  ");
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: m}\n";
    let kustomization = |text: &str| ("kustomization.yaml", text.to_owned());
    let base = ("s.yaml", secret("old"));
    let chart = |file: &'static str, content: &str, action: &str| {
        let template = ("templates/s.yaml", secret(&format!("{{{{ {action} }}}}")));
        vec![(file, content.to_owned()), template, ("Chart.yaml", CHART.into())]
    };
    let values = "db:\n  password: VALUE\n";
    let weak =
        "fail (printf \"%s %q %v\" .Values.db.password (b64enc .Values.db.password) .Values)";
    vec![
        vec![("s.yaml", format!("{map}---\n{plain}---\n{}", map.replace(": m", ": n")))],
        vec![("s.yaml", format!("{SECRET}stringData: {{user: me, password: VALUE}}\n"))],
        vec![("s.yaml", format!("apiVersion: v1\nkind: List\nitems:\n- {nested}\n"))],
        vec![("s.yaml", plain.clone()), kustomization("resources: [s.yaml]\n")],
        vec![
            ("e.env", "user=me\npassword=VALUE\n".into()),
            kustomization("secretGenerator:\n- name: s\n  envs: [e.env]\n"),
        ],
        vec![kustomization("secretGenerator:\n- name: s\n  literals:\n  - password=VALUE\n")],
        vec![
            ("p.yaml", plain.clone()),
            base.clone(),
            kustomization("resources: [s.yaml]\npatches:\n- path: p.yaml\n"),
        ],
        vec![
            kustomization(&format!(
                "resources: [s.yaml]\npatches:\n- patch: |\n    {}",
                plain.replace('\n', "\n    ")
            )),
            base,
        ],
        chart("values.yaml", values, ".Values.db.password | quote"),
        chart("values.yaml", values, ".Values.db.password"),
        chart("values.yaml", values, weak),
        chart(".toposync.yaml", "helm:\n  values:\n    password: VALUE\n", ".Values.password"),
        chart(
            "app.conf",
            "password=VALUE\nhost={{ .Values.db.host }}\n",
            "tpl (.Files.Get \"app.conf\") . | quote",
        ),
        chart("app.conf", "password=VALUE\n", ".Files.Get \"app.conf\" | trim"),
        vec![
            ("charts/sub/values.yaml", values.into()),
            ("charts/sub/Chart.yaml", CHART.replace("name: c", "name: sub")),
            ("charts/sub/templates/s.yaml", secret("{{ .Values.db.password }}")),
            ("Chart.yaml", CHART.into()),
        ],
        vec![("templates/s.yaml", plain), ("Chart.yaml", CHART.into())],
    ]
}

/// The files of a source with up to two slips in it.
pub fn damaged_source(seed: u64) -> Vec<(&'static str, Vec<u8>)> {
    let mut random = Rng::with_seed(seed);
    let mut sources = sources();
    let mut files = sources.swap_remove(seed as usize % sources.len());
    for _ in 0..random.usize(1..=2) {
        let file = if random.u8(..4) == 0 { random.usize(..files.len()) } else { 0 };
        let text = &mut files[file].1;
        let fitting = SLIPS.iter().filter(|(from, _)| text.contains(from));
        let (from, to) = random.choice(fitting.collect::<Vec<_>>()).unwrap();
        let (start, _) = random.choice(text.match_indices(from).collect::<Vec<_>>()).unwrap();
        text.replace_range(start..start + from.len(), to);
    }
    let value = *random.choice(VALUES).unwrap();
    let with_value =
        |text: &str| text.split("VALUE").map(str::as_bytes).collect::<Vec<_>>().join(value);
    files.iter().map(|(name, text)| (*name, with_value(text))).collect()
}

/// The canary as it stands in `text`, if it does: plain, as numbers, or in base64.
pub fn canary_in(text: &str) -> Option<String> {
    let numbers = CANARY.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(" ");
    let encoded = VALUES.iter().map(|value| BASE64_STANDARD.encode(value).replace('=', ""));
    encoded.chain([CANARY.into(), numbers]).find(|form| text.contains(form))
}
