//! Finding the real programs, and installing those that are missing.

mod catalog;
mod download;
mod install;
#[cfg(test)]
mod tests;

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::Error;
use crate::value::Fields;
pub use catalog::Program;

/// The path of a program, from the first of these that has it:
///
/// 1. the directory named by `KUBEBUILDER_ASSETS`;
/// 2. `PATH`, where a kubectl counts only beside the API server or of the pinned minor release;
/// 3. `toposync-sandbox` in the user's cache directory. A pinned version is installed there on
///    first use: from conda-forge if micromamba, mamba or conda is on `PATH`, or else from the
///    project's own release, checked against its published checksum.
pub fn find(program: Program) -> Result<PathBuf, Error> {
    Places::from_environment().find(program)
}

/// Where to look for programs, and where to put them.
struct Places {
    assets: Option<PathBuf>,
    path: Vec<PathBuf>,
    cache: Option<PathBuf>,
}

impl Places {
    fn from_environment() -> Self {
        // The programs run in another directory, so relative paths would not do.
        let directory = |name| path::absolute(env::var_os(name)?).ok();
        let path = env::var_os("PATH").unwrap_or_default();
        let cache = directory("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        Self {
            assets: directory("KUBEBUILDER_ASSETS"),
            path: env::split_paths(&path).filter_map(|dir| path::absolute(dir).ok()).collect(),
            cache: cache.map(|cache| cache.join("toposync-sandbox")),
        }
    }

    fn find(&self, program: Program) -> Result<PathBuf, Error> {
        if let Some(found) = self.existing(program) {
            return Ok(found);
        }
        let cache = self.cache.as_deref().ok_or_else(|| Error::Install {
            program: program.name(),
            reason: "neither XDG_CACHE_HOME nor HOME is set".into(),
        })?;
        match ["micromamba", "mamba", "conda"].iter().find_map(|name| self.on_path(name).next()) {
            Some(conda) => install::with_conda(&program.spec(), &conda, cache),
            None => install::from_release(&program.spec(), cache),
        }
    }

    fn existing(&self, program: Program) -> Option<PathBuf> {
        if program == Program::Helm3 {
            return None;
        }
        let name = program.name();
        let in_assets = self.assets.as_deref().and_then(|dir| executable(dir, name));
        in_assets.or_else(|| match program {
            // Many machines have a kubectl for some other cluster, of any age.
            Program::Kubectl => self
                .existing(Program::ApiServer)
                .and_then(|server| executable(server.parent()?, name))
                .or_else(|| self.on_path(name).find(|kubectl| has_pinned_minor(kubectl))),
            _ => self.on_path(name).next(),
        })
    }

    fn on_path(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.path.iter().filter_map(move |dir| executable(dir, name))
    }
}

fn executable(dir: &Path, name: &str) -> Option<PathBuf> {
    let path = dir.join(name);
    let metadata = path.metadata().ok()?;
    (metadata.is_file() && metadata.permissions().mode() & 0o111 != 0).then_some(path)
}

fn has_pinned_minor(kubectl: &Path) -> bool {
    Command::new(kubectl)
        .args(["version", "--client", "--output=json"])
        // Some builds ask the current cluster which version to be.
        .env("KUBECONFIG", "/dev/null")
        .env("KUBERC", "off")
        .output()
        .ok()
        .and_then(|output| serde_json::from_slice::<Value>(&output.stdout).ok())
        .is_some_and(|answer| catalog::is_pinned_minor(answer.text("/clientVersion/gitVersion")))
}
