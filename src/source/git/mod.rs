//! A commit of a Git repository, read through git2.

use std::path::Path;

use git2::{ObjectType, Oid, Repository};

use super::{Entry, Snapshot, Tree, TreeError, TreePath};
use crate::problem::Remedy;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("{0} is not a Git repository")]
    NotARepository(String),
    #[error("{location} has no branch, tag or commit `{reference}`")]
    NoSuchRef { location: String, reference: String },
}

impl Remedy for GitError {
    fn remedy(&self) -> Option<String> {
        Some(match self {
            Self::NotARepository(_) => {
                "check SOURCE, or leave out --ref to read a directory as it is".into()
            }
            Self::NoSuchRef { .. } => "check --ref".into(),
        })
    }
}

pub fn is_url(location: &str) -> bool {
    location.contains("://")
}

/// The snapshot of a commit, and the place in it that `location` names.
pub fn open(location: &str, reference: Option<&str>) -> Result<(Snapshot, TreePath), GitError> {
    let directory = location.strip_prefix("file://").unwrap_or(location);
    let repository =
        Repository::open(directory).map_err(|_| GitError::NotARepository(location.into()))?;
    let reference = reference.unwrap_or("HEAD");
    let commit = repository.revparse_single(reference).and_then(|object| object.peel_to_commit());
    let (id, root) = commit.map(|commit| (commit.id(), commit.tree_id())).map_err(|_| {
        GitError::NoSuchRef { location: location.into(), reference: reference.into() }
    })?;
    Ok((
        Snapshot::new(Commit { repository, root }, location.into(), Some(id.to_string())),
        TreePath::default(),
    ))
}

struct Commit {
    repository: Repository,
    root: Oid,
}

fn unreadable(error: git2::Error) -> TreeError {
    TreeError::Unreadable { reason: error.message().into(), remedy: None }
}

impl Commit {
    fn find(&self, path: &TreePath) -> Result<Option<(Oid, i32)>, TreeError> {
        if path.as_str().is_empty() {
            return Ok(Some((self.root, 0o040_000)));
        }
        match self
            .repository
            .find_tree(self.root)
            .map_err(unreadable)?
            .get_path(Path::new(path.as_str()))
        {
            Ok(entry) if entry.kind() == Some(ObjectType::Commit) => Err(TreeError::NotAFile),
            Ok(entry) => Ok(Some((entry.id(), entry.filemode()))),
            Err(error) if error.class() == git2::ErrorClass::Tree => Ok(None),
            Err(error) => Err(unreadable(error)),
        }
    }
}

impl Tree for Commit {
    fn entry(&self, path: &TreePath) -> Result<Option<Entry>, TreeError> {
        Ok(match self.find(path)? {
            None => None,
            Some((_, 0o040_000)) => Some(Entry::Directory),
            Some((_, 0o120_000)) => {
                Some(Entry::Link { target: String::from_utf8_lossy(&self.read(path)?).into() })
            }
            Some((id, _)) => Some(Entry::File {
                size: self
                    .repository
                    .odb()
                    .and_then(|odb| odb.read_header(id))
                    .map_err(unreadable)?
                    .0 as u64,
            }),
        })
    }

    fn list(&self, directory: &TreePath) -> Result<Vec<String>, TreeError> {
        let (id, _) = self.find(directory)?.ok_or(TreeError::Missing)?;
        let tree = self.repository.find_tree(id).map_err(unreadable)?;
        Ok(tree.iter().map(|entry| String::from_utf8_lossy(entry.name_bytes()).into()).collect())
    }

    fn read(&self, file: &TreePath) -> Result<Vec<u8>, TreeError> {
        let (id, _) = self.find(file)?.ok_or(TreeError::Missing)?;
        Ok(self.repository.find_blob(id).map_err(unreadable)?.content().to_vec())
    }
}
