//! OpenSSH's server, agent and key generator.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{is_root, isolated, output, serve};
use crate::control_plane::supervisor::Supervisor;
use crate::error::{During, Error};
use crate::programs::{self, Program};
use crate::wait::wait_until;

const HOST_KEY_TYPES: [&str; 3] = ["ed25519", "ecdsa", "rsa"];

/// Runs `ssh-keygen` on a key file or a `known_hosts` file, and returns its output.
#[track_caller]
pub fn ssh_keygen(file: &Path, arguments: &[&str]) -> String {
    output(isolated("ssh-keygen").args(["-q", "-f"]).arg(file).args(arguments), b"")
}

/// An OpenSSH server that serves only Git, from anywhere on this machine, to one key.
///
/// It has an Ed25519, an ECDSA and an RSA host key, and ends with this process at the latest.
pub struct Sshd {
    supervisor: Supervisor,
    user: String,
    port: u16,
}

impl Sshd {
    /// Returns once the server listens. It needs `git` and OpenSSH's client programs.
    pub fn start() -> Result<Self, Error> {
        let mut supervisor = Supervisor::new()?;
        let dir = supervisor.dir().to_owned();
        let program = sshd_command(&dir)?;
        ssh_keygen(&dir.join("user"), &["-t", "ed25519", "-N", ""]);
        for kind in HOST_KEY_TYPES {
            let size = if kind == "rsa" { "2048" } else { "256" };
            ssh_keygen(&dir.join(kind), &["-t", kind, "-b", size, "-N", ""]);
        }
        let shown = dir.display();
        let mut settings = HOST_KEY_TYPES.map(|kind| format!("HostKey {shown}/{kind}")).to_vec();
        settings.extend([
            format!("AuthorizedKeysFile {shown}/user.pub"),
            format!("SetEnv HOME={shown} \"PATH={}\"", env::var("PATH").unwrap_or_default()),
            r#"ForceCommand git shell -c "$SSH_ORIGINAL_COMMAND""#.into(),
            "AuthenticationMethods publickey\nDisableForwarding yes\nPermitUserRC no".into(),
            "ListenAddress 127.0.0.1\nMaxStartups 100\nPidFile none\nStrictModes no\n".into(),
        ]);
        fs::write(dir.join("config"), settings.join("\n")).during("write sshd's settings")?;

        let sshd = |arguments: &[&str]| {
            let mut command = isolated(&program[0]);
            command.args(&program[1..]);
            command.arg("-f").arg(dir.join("config")).args(arguments);
            command
        };
        // Newer releases shut out an address after failed logins. Older ones lack the option.
        let lenient = "-oPerSourcePenalties=no";
        let knows_it = sshd(&["-t", lenient]).output().is_ok_and(|test| test.status.success());
        let command = |port: u16| {
            let mut command = sshd(&["-D", "-e", "-p", &port.to_string()]);
            command.args(knows_it.then_some(lenient));
            Ok(command)
        };
        let log = || fs::read_to_string(dir.join("sshd.log")).unwrap_or_default();
        let port = serve(&mut supervisor, "sshd", command, |_| log().contains("Server listening"))?;
        Ok(Self { supervisor, user: output(isolated("id").arg("-un"), b""), port })
    }

    /// The `ssh://` URL of a repository on this machine.
    pub fn url(&self, repository: &Path) -> String {
        format!("ssh://{}@127.0.0.1:{}{}", self.user, self.port, repository.display())
    }

    /// The same in the style of `scp`.
    pub fn scp_url(&self, repository: &Path) -> String {
        format!("[{}@127.0.0.1:{}]:{}", self.user, self.port, repository.display())
    }

    /// The private key that may log in. It has no passphrase.
    pub fn key_file(&self) -> PathBuf {
        self.supervisor.dir().join("user")
    }

    /// The server's name in `known_hosts`.
    pub fn host(&self) -> String {
        format!("[127.0.0.1]:{}", self.port)
    }

    /// The line of `known_hosts` for its `ed25519`, `ecdsa` or `rsa` key.
    pub fn known_host(&self, kind: &str) -> String {
        let key = fs::read_to_string(self.supervisor.dir().join(format!("{kind}.pub")));
        format!("{} {}", self.host(), key.expect("a type of host key"))
    }
}

/// The words that start the system's sshd, or else one that the sandbox installs.
fn sshd_command(dir: &Path) -> Result<Vec<PathBuf>, Error> {
    let system = Path::new("/usr/sbin/sshd");
    if system.is_file() {
        if is_root(dir) {
            // As root it wants an empty directory that its system service would make.
            fs::create_dir_all("/run/sshd").during("create /run/sshd")?;
        }
        return Ok(vec![system.into()]);
    }
    let program = programs::find(Program::Sshd)?;
    if !is_root(dir) {
        return Ok(vec![program]);
    }
    // As root it also wants a user of its own. It gets both in a mount namespace, so that the
    // machine stays as it is.
    let users = fs::read_to_string("/etc/passwd").during("read /etc/passwd")?;
    fs::write(dir.join("passwd"), users + "sshd:x:65533:65534::/var/empty:/bin/false\n")
        .during("write a passwd file")?;
    let script = r#"mount --bind "$0" /etc/passwd && mount -t tmpfs none /var && mkdir -m 755 /var/empty && exec "$@""#;
    Ok(["unshare", "--mount", "sh", "-c", script]
        .map(PathBuf::from)
        .into_iter()
        .chain([dir.join("passwd"), program])
        .collect())
}

/// An `ssh-agent` that holds one key.
pub struct SshAgent(Supervisor);

impl SshAgent {
    /// Returns once the agent has the key, which must have no passphrase.
    pub fn start(key_file: &Path) -> Result<Self, Error> {
        let mut agent = Self(Supervisor::new()?);
        let socket = agent.socket();
        agent.0.spawn("ssh-agent", isolated("ssh-agent").args(["-D", "-a"]).arg(&socket))?;
        wait_until("the agent takes the key", || {
            let added = isolated("ssh-add").env("SSH_AUTH_SOCK", &socket).arg(key_file).output();
            added.is_ok_and(|added| added.status.success())
        });
        Ok(agent)
    }

    /// The value for `SSH_AUTH_SOCK`.
    pub fn socket(&self) -> PathBuf {
        self.0.dir().join("socket")
    }
}
