//! A scratch repository, made by the real `git`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{isolated, output};

/// A work tree on the branch `main`, in a temporary directory. Its methods panic on failure.
pub struct GitFixture(TempDir);

impl Default for GitFixture {
    fn default() -> Self {
        let fixture = Self(TempDir::new().expect("a temporary directory"));
        fixture.git(&["init", "--quiet", "--initial-branch=main"]);
        fixture
    }
}

impl GitFixture {
    /// The root of the work tree.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, and the directories above it.
    pub fn write(&self, path: &str, content: &str) -> &Self {
        fs::write(self.prepare(path), content).expect("a writable work tree");
        self
    }

    /// Makes a symbolic link.
    pub fn link(&self, path: &str, target: &str) -> &Self {
        symlink(target, self.prepare(path)).expect("a writable work tree");
        self
    }

    /// Stages a submodule that is not checked out. Nothing is fetched.
    pub fn submodule(&self, path: &str, url: &str, commit: &str) -> &Self {
        fs::create_dir_all(self.path().join(path)).expect("a writable work tree");
        for (key, value) in [("path", path), ("url", url)] {
            self.git(&["config", "--file=.gitmodules", &format!("submodule.{path}.{key}"), value]);
        }
        self.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]);
        self
    }

    /// Commits everything, and returns the commit's hash.
    pub fn commit(&self) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=Change"]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Runs `git` in the work tree, and returns its trimmed output.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        self.git_with_input(arguments, b"")
    }

    /// Like [`Self::git`], with standard input.
    #[track_caller]
    pub fn git_with_input(&self, arguments: &[&str], input: &[u8]) -> String {
        output(self.command().args(arguments), input)
    }

    pub(super) fn command(&self) -> Command {
        let mut git = isolated("git");
        git.current_dir(self.path())
            .envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
        for setting in
            ["user.name=Sandbox", "user.email=sandbox@example.com", "maintenance.auto=false"]
        {
            git.args(["-c", setting]);
        }
        git
    }

    fn prepare(&self, path: &str) -> PathBuf {
        let path = self.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(&path)).expect("a writable work tree");
        path
    }
}
