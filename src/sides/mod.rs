//! Finds and loads the apps on the two sides of a change. The change is untrusted, so nothing in it
//! can make a load read outside its tree.

mod all;
mod argo_cd;
mod coverage;
mod declaration;
mod flux;
mod inputs;
mod matching;
mod one;
mod reach;
mod recipe;
mod scan;
#[cfg(test)]
mod tests;
mod workers;

use std::time::Duration;

use serde::Serialize;

use crate::app::{App, HelmFlags, Trust};
use crate::names::AppName;
use crate::problem::{Origin, Problem};
use crate::source::{Access, Fork, Source};

pub struct Request {
    pub source: Source,
    /// A branch, tag or commit. The base side is its merge base with the head.
    pub base: String,
    /// The branch that the change is for, where `base` names none.
    pub target_branch: Option<String>,
    /// Look for declared apps below the source. `app` and `helm` then do not count, and
    /// `namespace` only for apps that are given none.
    pub all: bool,
    pub app: Option<AppName>,
    pub namespace: Option<String>,
    pub default_namespace: String,
    pub helm: HelmFlags,
    pub render_timeout: Duration,
    pub trust: Trust,
}

pub struct Sides {
    /// What the source names, from the repository's root, which is `.`.
    pub start: String,
    pub base_revision: String,
    /// `None` for the working tree.
    pub head_revision: Option<String>,
    /// Sorted by name and path.
    pub apps: Vec<Pair>,
    pub skipped: Vec<Skipped>,
    /// How many more apps there are, whose input is the same on both sides.
    pub untouched: usize,
    /// The changed files that no previewed app reads, from the repository's root.
    pub uncovered: Vec<String>,
}

pub struct Pair {
    pub name: String,
    /// From the repository's root, which is `.`.
    pub path: String,
    pub applier: Applier,
    pub base: Side,
    pub head: Side,
    /// Whether the objects that leave the app are deleted.
    pub prunes: bool,
    /// Whether its declaration goes, and takes the objects along.
    pub is_torn_down: bool,
    pub moved: Option<Move>,
    /// The other apps that have the same path and the same change.
    pub twins: Vec<String>,
}

/// What applies an app.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applier {
    /// It is a Sync. Those whose files share a directory are taken to share an agent.
    Agent {
        directory: String,
    },
    /// `toposync sync`
    Command,
    OtherTool,
}

/// What happens to an app as a whole, and shows in none of its objects.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Move {
    RenamedFrom(AppName),
    /// The Sync of this name goes, and another takes over its path.
    HandedOverFrom(String),
    ToOtherCluster,
}

impl Move {
    fn between_names(old: Option<&AppName>, new: Option<&AppName>) -> Option<Self> {
        old.zip(new).filter(|(old, new)| old != new).map(|(old, _)| Self::RenamedFrom(old.clone()))
    }
}

pub enum Side {
    Absent,
    Loaded(Box<App>),
    Broken(Vec<Problem>),
}

/// An app that cannot be previewed.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Skipped {
    pub app: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub reason: String,
    /// Whether the change touches its declaration, or anything that it may read.
    pub changed: bool,
}

pub fn load(request: &Request, access: Access) -> Result<Sides, Problem> {
    let access = Access { is_for_proposal: request.trust == Trust::Confined, ..access };
    let fork = Fork::find(&request.source, &request.base, access).map_err(|e| Problem::of(&e))?;
    let mut sides = Sides {
        start: recipe::tidy(&fork.start),
        base_revision: fork.base.revision().unwrap_or_default(),
        head_revision: fork.head.revision(),
        apps: Vec::new(),
        skipped: Vec::new(),
        untouched: 0,
        uncovered: Vec::new(),
    };
    let loaded = match request.all {
        true => all::load(request, &fork, &mut sides)?,
        false => one::load(request, &fork, &mut sides)?,
    };
    coverage::check(request, &fork, &loaded, &mut sides)?;
    Ok(sides)
}

fn on_neither_side(fork: &Fork) -> Problem {
    let path = recipe::tidy(&fork.start);
    Problem::new(format!("the path `{path}` is neither in the change nor in its base"))
        .with_remedy("check SOURCE and --path; the path counts from SOURCE")
}
