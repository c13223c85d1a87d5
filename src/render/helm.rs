//! Renders a Helm chart. No release is stored: the objects are the app's like any others.

use serde_json::Value;

use super::chart::Download;
use super::message::{collect_secrets, is_secret_key};
use super::program::Program;
use super::unstable::{self, Instability};
use super::{RenderError, Staged, Terms};
use crate::json::Fields;
use crate::manifest::{Budget, Manifest, emit, read};
use crate::problem::{Findings, Origin, Problem};
use crate::source::{Snapshot, TreePath, Trust};

pub const FILE_NAME: &str = "Chart.yaml";
/// One argument may be only so long.
const APIS_PER_ARGUMENT: usize = 500;

/// What a chart may ask about the cluster.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    pub version: String,
    /// Each `group/version` and `group/version/Kind`.
    pub apis: Vec<String>,
    /// An API that did not answer. A chart may then leave out objects that it would have.
    pub failing: Option<String>,
}

/// Values for a chart. Later ones win.
#[derive(Debug)]
pub enum Values {
    File(Origin, Vec<u8>),
    Inline(Value),
    /// As for `helm --set`.
    Set(String),
    /// As for `helm --set-string`.
    SetString(String),
}

pub struct Release<'a> {
    /// The chart's own name where this is `None`.
    pub name: Option<&'a str>,
    pub namespace: &'a str,
    pub values: Vec<&'a Values>,
    pub capabilities: Option<&'a Capabilities>,
}

pub struct Chart<'a> {
    pub staged: Staged<'a>,
    downloads: Vec<Download>,
    name: String,
    /// A library has templates for other charts, and renders nothing itself.
    pub is_library: bool,
    /// What differed between the two runs of the render.
    pub unstable: Vec<Instability>,
}

impl<'a> Chart<'a> {
    pub fn stage(
        snapshot: &'a Snapshot,
        directory: &TreePath,
        terms: Terms,
    ) -> Result<Self, Problem> {
        let mut staged = Staged::new(snapshot, &directory.join(FILE_NAME), terms)?;
        let downloads = staged.stage_chart(directory, directory, 0)?;
        let (chart, defaults) =
            (staged.read_yaml(directory, FILE_NAME)?, staged.read_yaml(directory, "values.yaml")?);
        collect_secrets(&defaults, false, &mut staged.secrets);
        Ok(Self {
            staged,
            downloads,
            name: chart.text("name").unwrap_or_default().to_owned(),
            is_library: chart["type"] == "library",
            unstable: Vec::new(),
        })
    }

    pub fn render(
        &mut self,
        release: &Release<'_>,
        budget: &mut Budget,
        findings: &mut Findings,
    ) -> Result<Vec<Manifest>, Problem> {
        let helm = Program::helm(self.staged.terms).map_err(|error| self.staged.problem(error))?;
        let arguments = self.arguments(release)?;
        self.downloads.iter().try_for_each(|download| self.staged.download(&helm, download))?;
        let (output, warnings) = self.staged.run(&helm, &arguments)?;
        findings.warnings.extend(warnings);
        let manifests = self.read(&output, budget, findings);

        let (again, _) = self.staged.run(&helm, &arguments)?;
        if again != output {
            let again = self.read(&again, &mut Budget::default(), &mut Findings::default());
            self.unstable = unstable::find(&manifests, &again);
            findings.warnings.extend(self.unstable.iter().map(|it| it.warning.clone()));
        }
        Ok(manifests)
    }

    fn arguments(&mut self, release: &Release<'_>) -> Result<Vec<String>, Problem> {
        let mut arguments = vec![
            "template".to_owned(),
            "--include-crds".into(),
            format!("--namespace={}", release.namespace),
        ];
        if self.staged.terms.trust == Trust::Confined {
            // Helm follows a schema's `$ref` and `$schema` to any file or server.
            arguments.push("--skip-schema-validation".into());
        }
        if let Some(Capabilities { version, apis, .. }) = release.capabilities {
            arguments.push(format!("--kube-version={version}"));
            arguments.extend(
                apis.chunks(APIS_PER_ARGUMENT)
                    .map(|apis| format!("--api-versions={}", apis.join(","))),
            );
        }
        for values in &release.values {
            let text = match values {
                Values::Set(assignment) | Values::SetString(assignment) => {
                    let pairs = assignment.split(',').filter_map(|pair| pair.split_once('='));
                    for (key, value) in pairs {
                        collect_secrets(
                            &value.into(),
                            is_secret_key(key),
                            &mut self.staged.secrets,
                        );
                    }
                    let flag = if matches!(values, Values::Set(_)) { "set" } else { "set-string" };
                    arguments.push(format!("--{flag}={assignment}"));
                    continue;
                }
                Values::Inline(values) => {
                    collect_secrets(values, false, &mut self.staged.secrets);
                    emit::yaml(values)
                }
                Values::File(origin, bytes) => {
                    let documents = read::parse(origin, bytes, &mut Budget::default())?;
                    read::refuse_sops(origin, &documents)?;
                    documents.iter().for_each(|document| {
                        collect_secrets(&document.value, false, &mut self.staged.secrets)
                    });
                    read::decode(bytes).unwrap_or_default().into_owned()
                }
            };
            // It lies outside the chart, where `.Files` cannot reach it.
            let file =
                self.staged.workspace.root().join(format!("values-{}.yaml", arguments.len()));
            std::fs::write(&file, text)
                .map_err(|error| self.staged.problem(RenderError::Io(error)))?;
            arguments.push(format!("--values={}", file.file_name().unwrap_or_default().display()));
        }
        arguments.extend([
            "--".to_owned(),
            release.name.unwrap_or(&self.name).to_owned(),
            self.staged.workspace.argument(&self.staged.directory),
        ]);
        Ok(arguments)
    }

    /// Helm heads each document with the template that made it.
    fn read(&self, output: &[u8], budget: &mut Budget, findings: &mut Findings) -> Vec<Manifest> {
        let text = String::from_utf8_lossy(output);
        let heading = |(index, line): (usize, &str)| {
            let (_chart, template) = line.strip_prefix("# Source: ")?.split_once('/')?;
            Some((index + 1, self.staged.snapshot.origin(&self.staged.directory.join(template))))
        };
        let headings: Vec<(usize, Origin)> = text.lines().enumerate().filter_map(heading).collect();
        let template = |origin: &mut Option<Origin>| {
            let line = origin.as_ref().and_then(|origin| origin.line).unwrap_or(0);
            *origin = Some(
                headings[..headings.partition_point(|(start, _)| *start <= line)]
                    .last()
                    .map_or(&self.staged.file, |(_, origin)| origin)
                    .clone(),
            );
        };
        let mut found = Findings::default();
        let mut manifests = read::file("", output, budget, &mut found);
        manifests.iter_mut().for_each(|manifest| template(&mut manifest.origin));
        found
            .errors
            .iter_mut()
            .chain(&mut found.warnings)
            .for_each(|problem| template(&mut problem.origin));
        if manifests.is_empty() && found.errors.is_empty() {
            // The reader would speak of a file, and no single template is at fault.
            let warning = Problem::new("the chart renders no object");
            found.warnings = vec![warning.at(self.staged.file.clone())];
        }
        findings.errors.extend(found.errors);
        findings.warnings.extend(found.warnings);
        findings.name_stems.extend(found.name_stems);
        manifests
    }
}
