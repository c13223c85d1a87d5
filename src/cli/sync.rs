//! `toposync sync`

use super::exit::Exit;
use super::options::SourceArgs;
use super::running::RunArgs;
use crate::engine::Halt;
use crate::engine::{self, SyncOptions};
use crate::names::AppName;
use crate::problem::Problem;

const EXAMPLES: &str = "\
Examples:
  toposync sync ./deploy --app shop
  toposync sync https://git.example.com/shop.git --ref main --path deploy --app shop -n shop
  toposync sync ./deploy --app shop --no-wait -o json";

/// Bring a cluster to the state that a source describes, and wait until it is ready
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The app's name, under which its objects are recorded [default: from the settings]
    #[arg(long, value_name = "NAME")]
    app: Option<AppName>,
    /// Keep the order, but wait only for CRDs and the backends of webhooks and APIServices
    #[arg(long)]
    no_wait: bool,
    /// Take over objects that another app, Argo CD, Flux or Helm manages
    #[arg(long)]
    adopt: bool,
    #[command(flatten)]
    run: RunArgs,
    #[command(flatten)]
    source: SourceArgs,
}

pub fn run(args: &Args) -> Result<Exit, Halt> {
    args.run.reporting(sync(args))
}

fn sync(args: &Args) -> Result<Exit, Halt> {
    let (mut app, settings) = args.source.load(&args.run.state.cluster.target())?;
    let unnamed = || {
        Problem::new("the app has no name")
            .with_remedy("pass --app NAME, or set `app` in .toposync.yaml")
    };
    let name = args.app.clone().or(settings.app).ok_or_else(unnamed)?;
    let options = SyncOptions { wait: !args.no_wait, adopt: args.adopt };
    let done = if options.wait { "synced and ready" } else { "applied" };
    args.run.run(name, args.run.cluster_id.clone().or(settings.cluster_id), done, async |session| {
        engine::sync(session, &mut app, options).await
    })
}
