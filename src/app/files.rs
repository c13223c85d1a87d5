//! Finds an app's files in a snapshot and reads their objects.

use std::collections::HashSet;

use super::settings::Settings;
use crate::manifest::{Budget, Manifest, read};
use crate::problem::{Findings, Origin, Problem};
use crate::source::{Entry, Snapshot, TreeError, TreePath};

const NO_MANIFESTS: &[&str] =
    &["md", "txt", "sh", "py", "png", "svg", "pem", "crt", "key", "sock", "lock", "log"];

pub fn read(
    snapshot: &Snapshot,
    start: &TreePath,
    settings: &Settings,
    findings: &mut Findings,
) -> Vec<Manifest> {
    let visited = settings.packs.iter().map(|(path, _)| path.clone()).collect();
    let mut walk = Walk {
        snapshot,
        settings,
        findings,
        visited,
        budget: Budget::default(),
        manifests: Vec::new(),
    };
    let result = match snapshot.resolve(&TreePath::default(), start.as_str()) {
        Ok(Some((_, Entry::File { .. }))) => walk.file(start),
        _ => walk.directory(start, &TreePath::default()),
    };
    walk.note(start, result);
    walk.manifests
}

struct Walk<'a> {
    snapshot: &'a Snapshot,
    settings: &'a Settings,
    findings: &'a mut Findings,
    /// What two links lead to is read once.
    visited: HashSet<TreePath>,
    budget: Budget,
    manifests: Vec<Manifest>,
}

impl Walk<'_> {
    /// `route` is the way from the app's directory, which differs from `directory` behind a link.
    fn directory(&mut self, directory: &TreePath, route: &TreePath) -> Result<(), TreeError> {
        if !self.visited.insert(directory.clone()) {
            return Ok(());
        }
        for name in self.snapshot.list(directory)? {
            let route = route.join(&name);
            if !name.starts_with('.')
                && !self.settings.exclude.is_match(route.as_str())
                && !self.budget.is_spent()
            {
                let result = self.entry(directory, &name, &route);
                self.note(&directory.join(&name), result);
            }
        }
        Ok(())
    }

    fn entry(
        &mut self,
        directory: &TreePath,
        name: &str,
        route: &TreePath,
    ) -> Result<(), TreeError> {
        let extension = name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        let is_manifest = matches!(extension.as_deref(), Some("yaml" | "yml" | "json"));
        match self
            .snapshot
            .resolve(directory, name)
            .and_then(|found| found.ok_or(TreeError::Missing))
        {
            Ok((path, Entry::Directory)) => self.directory(&path, route),
            Ok((path, _)) if is_manifest => self.file(&path),
            Ok(_) => Ok(()),
            // A broken link called `README.md` hides no manifest. One called `prod.eu` may.
            Err(_) if extension.is_some_and(|extension| NO_MANIFESTS.contains(&&*extension)) => {
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    fn file(&mut self, path: &TreePath) -> Result<(), TreeError> {
        if self.visited.insert(path.clone()) {
            let bytes = self.snapshot.read(path)?;
            self.manifests.extend(read::file(
                &self.snapshot.display(path),
                &bytes,
                &mut self.budget,
                self.findings,
            ));
        }
        Ok(())
    }

    fn note(&mut self, path: &TreePath, result: Result<(), TreeError>) {
        if let Err(error) = result {
            self.findings
                .errors
                .push(Problem::of(&error).at(Origin::file(&self.snapshot.display(path))));
        }
    }
}
