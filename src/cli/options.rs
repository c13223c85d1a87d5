//! The options that several commands share.

use std::path::PathBuf;

use crate::app::App;
use crate::app::settings::Settings;
use crate::cluster::Target;
use crate::engine::{Consent, Halt};
use crate::names;
use crate::plan::removal::guards::Allow;
use crate::problem::Problem;
use crate::source::{Access, Source};

#[derive(clap::Args)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// A directory, a file, or a Git URL
    #[arg(value_name = "SOURCE", help_heading = None)]
    location: String,
    /// The branch, tag or commit to read [default: a URL's default branch; a directory as it is]
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// The app's directory within SOURCE
    #[arg(long)]
    path: Option<String>,
    /// The namespace for objects that name none [default: from the settings, then the kubeconfig]
    #[arg(short, long, value_parser = names::dns_label)]
    pub namespace: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: KUBECONFIG, then ~/.kube/config, then the pod's own account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct StateArgs {
    /// The namespace that holds inventories and locks
    #[arg(
        long = "state-namespace",
        id = "state-namespace",
        value_name = "NAMESPACE",
        env = "TOPOSYNC_STATE_NAMESPACE"
    )]
    #[arg(default_value = "toposync-system", value_parser = names::dns_label)]
    pub namespace: String,
    #[command(flatten)]
    pub cluster: ClusterArgs,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Guard {
    /// Claims, volumes and other objects that hold data
    Data,
    /// Other people's objects in a Namespace or of a CRD
    Foreign,
    /// A prune of everything, or of most of the app
    Mass,
}

/// The arguments that toposync was started with.
pub struct Invocation(pub Vec<String>);

impl Invocation {
    /// The command in a hold names the commit, so that consent does not carry over to a later one.
    pub fn consent(&self, guards: &[Guard], revision: Option<&str>) -> Consent {
        let allow = Allow {
            data: guards.contains(&Guard::Data),
            foreign: guards.contains(&Guard::Foreign),
            mass: guards.contains(&Guard::Mass),
        };
        let mut words = vec!["toposync".to_owned()];
        let mut arguments = self.0.iter().skip(1);
        while let Some(argument) = arguments.next() {
            match argument.split_once('=').map_or(argument.as_str(), |(flag, _)| flag) {
                "--ref" if argument == "--ref" => _ = arguments.next(),
                "--ref" | "--dry-run" => {}
                _ => words.push(quoted(&without_credentials(argument))),
            }
        }
        words.extend(revision.map(|revision| format!("--ref {revision}")));
        Consent { allow, command: words.join(" ") }
    }
}

fn without_credentials(argument: &str) -> String {
    match argument.split_once("://") {
        Some((scheme, rest)) if scheme.to_lowercase().starts_with("http") => {
            format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest))
        }
        _ => argument.to_owned(),
    }
}

/// One word for a POSIX shell.
fn quoted(word: &str) -> String {
    let plain = !word.is_empty()
        && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:=,@".contains(c));
    if plain { word.to_owned() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}

impl ClusterArgs {
    pub fn target(&self) -> Target {
        Target { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }
}

impl SourceArgs {
    /// Loads the app. The kubeconfig is read for its namespace, but no cluster is called.
    pub fn load(&self, target: &Target) -> Result<(App, Settings), Halt> {
        let source = Source {
            location: self.location.clone(),
            reference: self.reference.clone(),
            path: self.path.clone(),
        };
        let (snapshot, start) = source.open(Access::from_environment).map_err(Problem::from)?;
        let settings = Settings::read(&snapshot, &start)?;
        let namespace = self
            .namespace
            .clone()
            .or(settings.namespace.clone())
            .unwrap_or_else(|| target.default_namespace());
        let namespace_is_implied = self.namespace.is_none() && settings.namespace.is_none();
        Ok((
            App { namespace_is_implied, ..App::load(&snapshot, &start, &settings, &namespace)? },
            settings,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_in_a_hold_is_quoted_and_has_no_credentials() {
        let arguments = [
            "/bin/toposync",
            "sync",
            "https://me:canary@host/r.git",
            "--path",
            "it's; here",
            "--dry-run",
            "--ref",
            "main",
        ];
        let command =
            Invocation(arguments.map(String::from).into()).consent(&[], Some("abc")).command;
        assert_eq!(command, r"toposync sync https://host/r.git --path 'it'\''s; here' --ref abc");
    }
}
