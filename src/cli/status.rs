//! `toposync status`

use serde_json::json;

use super::exit::{self, Exit};
use super::options::{Format, StateArgs};
use super::running;
use crate::cluster::Cluster;
use crate::engine::Halt;
use crate::engine::event::Outcome;
use crate::engine::status;
use crate::inventory::{Home, Store};
use crate::names::{AppName, FORMAT_VERSION};
use crate::problem::Problem;
use crate::report;

const EXAMPLES: &str = "\
Examples:
  toposync status
  toposync status --app shop -o json";

/// Show the apps in a cluster, or the state of each object of one. Writes nothing
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Show each object of this app
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    #[arg(short, long, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    state: StateArgs,
}

pub fn run(args: &Args) -> Result<Exit, Halt> {
    running::runtime()?.block_on(show(args))
}

async fn show(args: &Args) -> Result<Exit, Halt> {
    let cluster = Cluster::connect(&args.state.cluster.target()).await?;
    let namespace = &args.state.namespace;
    let unlisted = |error| {
        Halt::new(
            Outcome::Failed,
            Problem::new(format!("cannot list the apps in {namespace}: {error}")),
        )
    };
    let names = match &args.app {
        Some(app) => vec![app.clone()],
        None => Store::apps(&cluster, namespace).await.map_err(unlisted)?,
    };
    // One damaged inventory must not hide the other apps.
    let (mut apps, mut problems) = (Vec::new(), Vec::new());
    for app in names {
        match status::of_app(&Home { cluster: cluster.clone(), namespace: namespace.clone(), app })
            .await
        {
            Ok(status) => apps.push(status),
            Err(halt) if args.app.is_some() => return Err(halt),
            Err(halt) => problems.extend(halt.problems),
        }
    }
    let cluster_id = status::cluster_id(&cluster).await;
    match (args.output, &args.app, apps.first()) {
        (Format::Json, ..) => exit::print_json(
            &json!({"apiVersion": FORMAT_VERSION, "kind": "Status", "clusterId": cluster_id, "apps": apps}),
        ),
        (Format::Text, Some(_), Some(status)) => exit::print(&report::status::detail(status)),
        (Format::Text, ..) => {
            let id = cluster_id.map(|id| format!(" has the ID {id}")).unwrap_or_default();
            exit::print(&format!(
                "Cluster {}{id}\n\n{}",
                cluster.server,
                report::status::overview(&apps)
            ))
        }
    }?;
    if problems.is_empty() {
        Ok(Exit::Done)
    } else {
        Err(Halt { outcome: Outcome::Failed, problems })
    }
}
