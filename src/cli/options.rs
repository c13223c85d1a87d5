//! The options that several commands share.

use std::path::PathBuf;

use crate::app::App;
use crate::app::settings::Settings;
use crate::cluster::Target;
use crate::engine::Halt;
use crate::names;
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
        Ok((App::load(&snapshot, &start, &settings, &namespace)?, settings))
    }
}
