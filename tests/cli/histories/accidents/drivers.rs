//! Runs toposync for one history: as commands, or as an agent with two Syncs.

use std::process::Command;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use sandbox::{Proxy, wait_until};
use serde_json::Value;

use super::generator::Driver;
use super::repository::APPS;
use crate::agent::syncs::sync;
use crate::harness::{Daemon, Output, Running, World};
use crate::histories::generator::Upset;
use crate::histories::totals::Totals;

const TICK: Duration = Duration::from_millis(20);

pub struct Toposync {
    agent: Option<Daemon>,
    pub world: World,
    pub proxy: Arc<Proxy>,
    driver: Driver,
    /// The count of writes at which it is killed.
    pub kill_at: Option<usize>,
    pub totals: Totals,
}

impl Toposync {
    pub fn new(world: World, proxy: Arc<Proxy>, driver: Driver) -> Self {
        let by_agent = usize::from(driver != Driver::Commands);
        let totals = Totals { histories: 1, by_agent, ..Totals::default() };
        Self { agent: None, world, proxy, driver, kill_at: None, totals }
    }

    pub fn declare_syncs(&self) {
        let url = match self.driver {
            Driver::Commands => return,
            Driver::Syncs => self.world.repository.url(),
            Driver::Directories => self.world.repository.path().display().to_string(),
        };
        self.world.install_sync_crd();
        // The apps see a commit at different times.
        for (app, interval) in APPS.into_iter().zip(["1s", "2s"]) {
            self.world.given(&sync(
                app,
                &url,
                &format!("path: {app}"),
                &format!("interval: {interval}"),
            ));
        }
    }

    pub fn start_agent(&mut self) {
        if self.driver != Driver::Commands && self.agent.is_none() {
            // How long the repair of a file takes depends on the load of this machine.
            let flags =
                ["--state-namespace", "$NS", "--watch-namespace", "$NS", "--prune-delay", "1h"];
            self.agent = Some(Daemon::start(self.world.agent_command(&flags)));
        }
    }

    /// Stands in for the 15 s after which a dead run's requests have landed and its lock is free.
    pub fn stop(&mut self) {
        self.agent = None;
        wait_until("no request is in flight", || self.proxy.tally().in_flight == 0);
        for lease in self.world.list("Lease", Some(&self.world.name)) {
            let name = lease["metadata"]["name"].as_str().unwrap();
            self.world.delete(&self.world.fill(&format!("Lease/$NS/{name}")));
        }
    }

    fn is_kill_due(&mut self) -> bool {
        let writes = self.proxy.tally().writes;
        let is_due = self.kill_at.take_if(|at| writes >= *at).is_some();
        *self.totals.upsets.entry(Upset::Kill).or_default() += usize::from(is_due);
        is_due
    }

    /// Lets the agent work for a while, and kills it if that is due.
    pub fn let_agent_work(&mut self, time: Duration) {
        let end = Instant::now() + time;
        while Instant::now() < end {
            self.start_agent();
            sleep(TICK);
            if self.is_kill_due() {
                self.stop();
            }
        }
    }

    pub fn status_of(&self, app: &str) -> Value {
        self.world.object(&format!("Sync/$NS/{app}"))["status"].clone()
    }

    /// `None` if it was killed.
    pub fn sync(&mut self, app: &str, has_full_disk: bool) -> Option<Output> {
        let arguments = ["sync", app, "--app", app, "-n", "$NS", "--state-namespace", "$NS"];
        let mut command =
            self.world.command(&[&arguments[..], &["--timeout", "120s", "-o", "json"]].concat());
        if has_full_disk {
            command = with_small_files(&command);
        }
        let mut run = Running::start(command);
        while !run.has_ended() {
            if self.is_kill_due() {
                drop(run);
                self.stop();
                return None;
            }
            sleep(TICK);
        }
        self.stop();
        self.totals.commands += 1;
        Some(run.finish())
    }
}

/// A write past 32 kB fails as on a full disk. Mounting a small file system would take root.
fn with_small_files(command: &Command) -> Command {
    let mut limited = Command::new("/bin/sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 64; exec \"$0\" \"$@\""]);
    limited.arg(command.get_program()).args(command.get_args());
    limited.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.current_dir(command.get_current_dir().unwrap());
    limited
}
