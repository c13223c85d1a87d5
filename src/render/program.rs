//! Runs a renderer, within limits on time, output and memory.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use super::RenderError;

const MAX_OUTPUT: u64 = 256 << 20;
const MAX_MEMORY: u64 = 2 << 30;
const MAX_MESSAGE: u64 = 8 << 10;
const LOOK_EVERY: Duration = Duration::from_millis(5);

/// What a renderer needs to find itself and its chart repositories. Tokens for Git stay behind.
const PASSED_ON: &[&str] = &[
    "PATH",
    "HOME",
    "TMPDIR",
    "XDG_",
    "HELM_",
    "DOCKER_CONFIG",
    "SSL_CERT_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "ASDF_",
    "MISE_",
];

pub struct Program {
    pub name: &'static str,
    path: PathBuf,
    /// The arguments that come before all others.
    subcommand: &'static [&'static str],
}

pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Program {
    pub fn kustomize() -> Result<Self, RenderError> {
        let missing = RenderError::NotInstalled {
            program: "kustomize or kubectl",
            from: "https://kustomize.io",
        };
        Self::find("kustomize", &["build"])
            .or_else(|| Self::find("kubectl", &["kustomize"]))
            .ok_or(missing)
    }

    pub fn helm() -> Result<Self, RenderError> {
        Self::find("helm", &[])
            .ok_or(RenderError::NotInstalled { program: "helm", from: "https://helm.sh" })
    }

    fn find(name: &'static str, subcommand: &'static [&'static str]) -> Option<Self> {
        // A relative entry could find a program that came with the source.
        let directories = std::env::split_paths(&std::env::var_os("PATH")?)
            .filter(|directory| directory.is_absolute())
            .collect::<Vec<_>>();
        let runnable = |path: &PathBuf| {
            path.metadata().is_ok_and(|metadata| {
                metadata.is_file() && metadata.permissions().mode() & 0o111 != 0
            })
        };
        let path = directories.into_iter().map(|directory| directory.join(name)).find(runnable)?;
        Some(Self { name, path, subcommand })
    }

    pub fn run(
        &self,
        arguments: &[String],
        directory: &Path,
        limit: Duration,
    ) -> Result<Output, RenderError> {
        let passed_on = |(name, _): &(std::ffi::OsString, _)| {
            PASSED_ON.iter().any(|start| name.to_string_lossy().to_uppercase().starts_with(start))
        };
        let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = Command::new(&self.path)
            .args(self.subcommand)
            .args(arguments)
            .current_dir(directory)
            .env_clear()
            .envs(std::env::vars_os().filter(passed_on))
            .env("KUBECONFIG", "/dev/null")
            .env("HELM_PLUGINS", directory.join("no-plugins"))
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        let status = self.supervise(&mut child, [&stdout, &stderr], limit).inspect_err(|_| {
            _ = child.kill();
            _ = child.wait();
        })?;
        let message = String::from_utf8_lossy(&read(&mut stderr, MAX_MESSAGE)?).trim().to_owned();
        match status.success() {
            true => Ok(Output { stdout: read(&mut stdout, u64::MAX)?, stderr: message }),
            false => Err(RenderError::Failed {
                program: self.name,
                message: if message.is_empty() { status.to_string() } else { message },
            }),
        }
    }

    fn supervise(
        &self,
        child: &mut Child,
        outputs: [&File; 2],
        limit: Duration,
    ) -> Result<ExitStatus, RenderError> {
        let (program, started) = (self.name, Instant::now());
        loop {
            let status = child.try_wait()?;
            if outputs
                .iter()
                .any(|output| output.metadata().is_ok_and(|metadata| metadata.len() > MAX_OUTPUT))
            {
                return Err(RenderError::TooLarge {
                    program,
                    excess: format!("writing more than {} MiB", MAX_OUTPUT >> 20),
                });
            }
            if let Some(status) = status {
                return Ok(status);
            }
            if resident_memory(child.id()).is_some_and(|bytes| bytes > MAX_MEMORY) {
                return Err(RenderError::TooLarge {
                    program,
                    excess: format!("taking more than {} GiB of memory", MAX_MEMORY >> 30),
                });
            }
            if started.elapsed() > limit {
                return Err(RenderError::TimedOut { program, limit });
            }
            std::thread::sleep(LOOK_EVERY);
        }
    }
}

fn read(file: &mut File, most: u64) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Known on Linux only.
fn resident_memory(process: u32) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
