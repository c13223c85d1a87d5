//! Nothing outlives a sandbox, however it ends. These tests read `/proc`.
#![cfg(target_os = "linux")]

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use sandbox::{Sandbox, wait_until};

/// Tells the copy of this test binary that it is the one to be killed.
const VICTIM: &str = "SANDBOX_TEST_VICTIM";

fn directory(sandbox: &Sandbox) -> PathBuf {
    sandbox.admin_kubeconfig().parent().unwrap().canonicalize().unwrap()
}

/// The number of processes that work in `dir`, even if it has been removed.
fn processes_in(dir: &Path) -> usize {
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|process| fs::read_link(process.ok()?.path().join("cwd")).ok())
        .filter(|cwd| cwd.to_string_lossy().starts_with(&*dir.to_string_lossy()))
        .count()
}

#[test]
fn nothing_is_left_after_a_drop() {
    let sandbox = Sandbox::start().unwrap();
    let dir = directory(&sandbox);
    assert_eq!(processes_in(&dir), 4);
    drop(sandbox);
    assert_eq!(processes_in(&dir), 0);
    assert!(!dir.exists());
}

#[test]
fn nothing_is_left_after_a_kill() {
    if env::var_os(VICTIM).is_some() {
        let sandbox = Sandbox::start().unwrap();
        println!("\n{VICTIM}={}", directory(&sandbox).display());
        io::read_to_string(io::stdin()).unwrap();
        return;
    }
    let mut victim = Command::new(env::current_exe().unwrap())
        .args(["--exact", "cleanup::nothing_is_left_after_a_kill", "--nocapture"])
        .env(VICTIM, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let dir = BufReader::new(victim.stdout.as_mut().unwrap())
        .lines()
        .find_map(|line| line.ok()?.strip_prefix(VICTIM)?.strip_prefix('=').map(PathBuf::from));
    let running = dir.as_deref().map(processes_in);
    victim.kill().unwrap();
    victim.wait().unwrap();

    assert_eq!(running, Some(4));
    let dir = dir.unwrap();
    wait_until("the sandbox is gone", || processes_in(&dir) == 0 && !dir.exists());
}
