//! The files of the two apps, and the ways in which they get damaged. No I/O.

use std::collections::BTreeMap;

use crate::harness::objects::{annotated, claim, config_map, deployment, job, secret};

/// The directories of the apps.
pub const APPS: [&str; 2] = ["a", "b"];

/// By serial, which is in the names of a file and of its objects.
pub type Files = BTreeMap<usize, File>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct File {
    pub app: usize,
    pub content: Content,
    pub revision: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    ConfigMaps,
    Secret,
    /// A Deployment, and the Secret that it mounts.
    Workload,
    Pvc,
    Hook,
    /// Generates a password, and has a Deployment with its checksum.
    Chart {
        looks_up: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Damage {
    Empty,
    ErrorText,
    LostSeparator,
    /// Only this percentage is written.
    Cut(u8),
    Missing,
}

/// An object that a file is meant to give.
pub struct Meant {
    pub id: String,
    pub value: Value,
}

/// What the key `v` of an object holds.
#[derive(PartialEq)]
pub enum Value {
    None,
    FromGit(String),
    Generated,
}

impl Content {
    pub fn is_plain(self) -> bool {
        !matches!(self, Self::Hook | Self::Chart { .. })
    }
}

/// A document in block style at its top level, where a lost separator leaves valid YAML.
fn block(flow: &str) -> String {
    let inner = &flow[1..flow.len() - 1];
    let (api_version, rest) = inner.split_once(", ").unwrap();
    let (kind, rest) = rest.split_once(", ").unwrap();
    let end =
        ["}, data:", "}, stringData:", "}, spec:"].iter().filter_map(|it| rest.find(it)).min();
    let (metadata, body) = rest.split_at(end.unwrap() + 1);
    format!("{api_version}\n{kind}\n{metadata}\n{}\n", &body[2..])
}

impl File {
    fn value(&self) -> String {
        format!("value-{}", self.revision)
    }

    /// The file that damage hits.
    pub fn path(&self, serial: usize) -> String {
        match self.content {
            Content::Chart { .. } => format!("{}/n{serial}/templates/all.yaml", APPS[self.app]),
            _ => format!("{}/n{serial}.yaml", APPS[self.app]),
        }
    }

    /// Each path with its text, that of `path` first.
    pub fn texts(&self, serial: usize) -> Vec<(String, String)> {
        let name = format!("n{serial}");
        let data = format!("v: {}", self.value());
        let second = config_map(&format!("{name}-second"), &data);
        let mount = format!("volumes: [{{name: v, secret: {{secretName: {name}}}}}]");
        let documents = match self.content {
            Content::ConfigMaps => [config_map(&name, &data), second],
            Content::Secret => [secret(&name, &data), second],
            Content::Workload => [deployment(&name, "", &mount), secret(&name, &data)],
            Content::Pvc => [annotated(&claim(&name, "none"), "toposync.dev/wait: never"), second],
            Content::Hook => {
                [annotated(&job(&name, "", ""), "argocd.argoproj.io/hook: PreSync"), second]
            }
            Content::Chart { looks_up } => return self.chart(serial, looks_up),
        };
        vec![(self.path(serial), documents.map(|flow| block(&flow)).join("---\n"))]
    }

    fn chart(&self, serial: usize, looks_up: bool) -> Vec<(String, String)> {
        let name = format!("n{serial}");
        let directory = format!("{}/{name}", APPS[self.app]);
        let mut template = "{{ $password := randAlphaNum 16 }}\n".to_owned();
        if looks_up {
            template += &format!(
                "{{{{ with lookup \"v1\" \"Secret\" \"$NS\" \"{name}\" }}}}{{{{ $password = b64dec .data.v }}}}{{{{ end }}}}\n"
            );
        }
        let checksum = "checksum/password: '{{ sha256sum $password }}'";
        // The output is larger than a full disk takes, and the chart's own files are not.
        let padded = "v: '{{ .Values.v }}', padding: '{{ repeat 9000 \"padding \" }}'";
        let documents = [
            secret(&name, "v: '{{ $password }}'"),
            config_map(&format!("{name}-second"), padded),
            deployment(&name, checksum, ""),
        ];
        template += &documents.map(|flow| block(&flow)).join("---\n");
        vec![
            (self.path(serial), template),
            (
                format!("{directory}/Chart.yaml"),
                "{apiVersion: v2, name: db, version: 1.0.0}".into(),
            ),
            (format!("{directory}/values.yaml"), format!("v: {}", self.value())),
        ]
    }

    /// A hook's Job is made anew for each change, and so is not among them.
    pub fn meant(&self, serial: usize) -> Vec<Meant> {
        let object = |kind: &str, value| Meant { id: format!("{kind}/$NS/n{serial}"), value };
        let in_git = || Value::FromGit(self.value());
        let second = Meant { id: format!("ConfigMap/$NS/n{serial}-second"), value: Value::None };
        match self.content {
            Content::ConfigMaps => vec![object("ConfigMap", Value::None), second],
            Content::Secret => vec![object("Secret", in_git()), second],
            Content::Workload => {
                vec![object("Deployment", Value::None), object("Secret", in_git())]
            }
            Content::Pvc => vec![object("PersistentVolumeClaim", Value::None), second],
            Content::Hook => vec![second],
            Content::Chart { .. } => {
                vec![object("Secret", Value::Generated), object("Deployment", Value::None), second]
            }
        }
    }
}

impl Damage {
    /// What is left of a file, if anything. Only in a directory can a cut that leaves whole
    /// documents be told from an edit, so in a commit it falls within a line.
    pub fn apply(self, text: &str, is_directory: bool) -> Option<String> {
        Some(match self {
            Self::Empty => String::new(),
            Self::ErrorText => "404: Not Found\n".into(),
            Self::LostSeparator => text.replace("---\n", ""),
            Self::Missing => return None,
            Self::Cut(percent) => {
                let wanted = text.len() * usize::from(percent) / 100;
                let is_open = |at: &usize| text[..*at].ends_with(": {");
                let is_between = |at: &usize| is_directory && text[..*at].ends_with("---\n");
                let mut cuts = (wanted..text.len()).chain((0..wanted).rev());
                text[..cuts.find(|at| is_open(at) || is_between(at))?].to_owned()
            }
        })
    }
}
