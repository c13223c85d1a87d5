//! Someone with an empty home directory who runs toposync.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

use crate::{GITEA, SSHD};

pub struct User {
    home: TempDir,
    variables: BTreeMap<&'static str, OsString>,
}

impl User {
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        let at = home.path().to_owned();
        fs::create_dir(at.join("tmp")).unwrap();
        Self { home, variables: BTreeMap::new() }
            .with("HOME", &at)
            .with("XDG_CACHE_HOME", at.join("cache"))
            .with("KUBECONFIG", at.join("kubeconfig"))
            .with("TMPDIR", at.join("tmp"))
            .with("GIT_CONFIG_NOSYSTEM", "1")
            .with("PATH", env::var_os("PATH").unwrap())
    }

    pub fn of_gitea() -> Self {
        Self::new()
            .with("GIT_SSL_CAINFO", GITEA.ca_file())
            .with("TOPOSYNC_GIT_TOKEN", GITEA.token())
    }

    pub fn of_sshd() -> Self {
        let user = Self::new().with("TOPOSYNC_SSH_KEY", SSHD.key_file());
        user.write(".ssh/known_hosts", SSHD.known_host("ed25519"));
        user
    }

    pub fn with(mut self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        self.variables.insert(name, value.as_ref().into());
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.variables.remove(name);
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Every file below a directory of the home.
    pub fn files(&self, directory: &str) -> Vec<PathBuf> {
        fn below(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| below(&entry.unwrap().path())).collect(),
                Err(_) => path.is_file().then(|| path.to_owned()).into_iter().collect(),
            }
        }
        below(&self.path(directory))
    }

    pub fn packs(&self) -> Vec<PathBuf> {
        let is_pack = |file: &PathBuf| file.extension().is_some_and(|it| it == "pack");
        self.files("cache").into_iter().filter(is_pack).collect()
    }

    /// The exit code, the standard output and the standard error.
    pub fn run(&self, command: &str, arguments: &[&str]) -> (Option<i32>, String, String) {
        let output = Command::new(env!("CARGO_BIN_EXE_toposync"))
            .args([command, "--output=json"])
            .args(arguments)
            .env_clear()
            .envs(&self.variables)
            .current_dir(self.home.path())
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        (output.status.code(), text(&output.stdout), text(&output.stderr))
    }

    /// The sorted names of the objects that `render` gives, with spaces between.
    #[track_caller]
    pub fn names(&self, arguments: &[&str]) -> String {
        let (code, stdout, stderr) = self.run("render", arguments);
        assert_eq!(code, Some(0), "{arguments:?}: {stderr}");
        let list: Value = serde_json::from_str(&stdout).unwrap();
        let items = list["items"].as_array().unwrap().iter();
        let mut names: Vec<_> = items.map(|it| it["metadata"]["name"].as_str().unwrap()).collect();
        names.sort_unstable();
        names.join(" ")
    }

    /// Asserts that `render` prints no object and an error with `expected`, and returns the error.
    #[track_caller]
    pub fn fails(&self, arguments: &[&str], expected: &str) -> String {
        let (code, stdout, stderr) = self.run("render", arguments);
        assert_eq!((code, &*stdout), (Some(2), ""), "{arguments:?}: {stderr}");
        assert!(stderr.contains(expected), "{arguments:?}: no `{expected}` in: {stderr}");
        stderr
    }
}
