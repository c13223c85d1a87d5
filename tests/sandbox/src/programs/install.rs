//! Installing into the cache, safely against other processes and against interruption.

use std::env::consts::{ARCH, OS};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::catalog::Spec;
use super::download;
use crate::error::{During, Error};

pub(super) fn with_conda(spec: &Spec, conda: &Path, cache: &Path) -> Result<PathBuf, Error> {
    let (package, version) = spec.package;
    let prefix = once(cache, &format!("conda-{package}-{version}"), |prefix, lock| {
        let output = Command::new(conda)
            .args(["create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"])
            .arg("--prefix")
            .arg(prefix)
            .arg(format!("{package}={version}"))
            // If we are killed, the installer keeps the lock until it has finished.
            .stdin(lock.try_clone().during("share the cache's lock")?)
            .output()
            .during(format!("run {}", conda.display()))?;
        if output.status.success() {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&output.stderr);
        let reason = format!("{} failed: {}", conda.display(), complaint.trim());
        Err(Error::Install { program: spec.name, reason })
    })?;
    Ok(prefix.join("bin").join(spec.name))
}

pub(super) fn from_release(spec: &Spec, cache: &Path) -> Result<PathBuf, Error> {
    let arch = match (OS, ARCH) {
        ("linux", "x86_64") => "amd64",
        ("linux", "aarch64") => "arm64",
        _ => {
            let reason = format!("no release is known for {OS} on {ARCH}");
            return Err(Error::Install { program: spec.name, reason });
        }
    };
    let unpublished = || Error::Install {
        program: spec.name,
        reason: "it has no official build; install it from your system's packages".into(),
    };
    let release = spec.release.ok_or_else(unpublished)?(spec.name, arch);
    let dir = once(cache, &format!("release-{}-{}", spec.name, release.version), |dir, _| {
        fs::create_dir(dir).during(format!("create {}", dir.display()))?;
        let agent = download::agent(ureq::Proxy::try_from_env());
        download::fetch(&agent, &release, &dir.join(spec.name))
    })?;
    Ok(dir.join(spec.name))
}

/// Has `fill` create a directory of the cache, unless an earlier call saw that through.
///
/// A conda prefix cannot be renamed into place, so a marker file tells that it is whole.
fn once(
    cache: &Path,
    name: &str,
    fill: impl FnOnce(&Path, &File) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let dir = cache.join(name);
    let marker = dir.join(".complete");
    if marker.exists() {
        return Ok(dir);
    }
    let lock = fs::create_dir_all(cache)
        .and_then(|()| File::create(cache.join("lock")))
        .and_then(|lock| lock.lock().map(|()| lock))
        .during(format!("lock {}", cache.display()))?;
    if !marker.exists() {
        eprintln!("sandbox: installing {}", dir.display());
        if dir.exists() {
            fs::remove_dir_all(&dir).during(format!("remove the unfinished {}", dir.display()))?;
        }
        fill(&dir, &lock)?;
        File::create(&marker).during(format!("create {}", marker.display()))?;
    }
    Ok(dir)
}
