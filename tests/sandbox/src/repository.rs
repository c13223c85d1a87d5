//! A Git repository in a temporary directory.

use std::fs;
use std::path::Path;

use git2::{IndexAddOption, RepositoryInitOptions, Signature};
use tempfile::TempDir;

/// A work tree on the branch `main`. It is removed on drop.
pub struct Repository(TempDir);

impl Repository {
    /// An empty repository.
    pub fn init() -> Self {
        let directory =
            TempDir::with_prefix("toposync-repository-").expect("a temporary directory");
        git2::Repository::init_opts(&directory, RepositoryInitOptions::new().initial_head("main"))
            .expect("git init");
        Self(directory)
    }

    /// The work tree.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// The `file://` URL.
    pub fn url(&self) -> String {
        format!("file://{}", self.path().display())
    }

    /// Writes a file of the work tree, with its directories.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("directories");
        fs::write(&path, content).unwrap_or_else(|error| panic!("cannot write {name}: {error}"));
    }

    /// Removes a file of the work tree.
    pub fn remove(&self, name: &str) {
        fs::remove_file(self.path().join(name))
            .unwrap_or_else(|error| panic!("cannot remove {name}: {error}"));
    }

    /// Copies all that is in the directory `from` to `into` in the work tree.
    pub fn copy(&self, from: impl AsRef<Path>, into: &str) {
        let from = from.as_ref();
        for entry in fs::read_dir(from)
            .unwrap_or_else(|error| panic!("cannot list {}: {error}", from.display()))
        {
            let entry = entry.expect("a directory entry");
            let name = format!("{into}/{}", entry.file_name().display());
            match entry.path().is_dir() {
                true => self.copy(entry.path(), &name),
                false => self.write(&name, fs::read(entry.path()).expect("a readable file")),
            }
        }
    }

    /// Commits the whole work tree, and returns the commit's ID.
    pub fn commit(&self, message: &str) -> String {
        let commit = || {
            let repository = git2::Repository::open(self.path())?;
            let mut index = repository.index()?;
            index.add_all(["*"], IndexAddOption::FORCE, None)?;
            index.update_all(["*"], None)?;
            index.write()?;
            let tree = repository.find_tree(index.write_tree()?)?;
            let parent = repository.head().and_then(|head| head.peel_to_commit()).ok();
            let author = Signature::now("sandbox", "sandbox@example.com")?;
            repository.commit(
                Some("HEAD"),
                &author,
                &author,
                message,
                &tree,
                &Vec::from_iter(&parent),
            )
        };
        commit().expect("git commit").to_string()
    }
}
