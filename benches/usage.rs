//! The time and the peak memory of a command.
//!
//! Linux counts the memory of whoever starts a program towards that program's peak. So a fresh
//! copy of this executable, which is small, starts the command and reports on it.

use std::fmt;
use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use wait4::Wait4;

/// The first argument of that copy.
pub const FLAG: &str = "--measure";
pub const MIB: f64 = (1 << 20) as f64;

#[derive(Clone, Copy)]
pub struct Usage {
    pub seconds: f64,
    /// In user and in kernel mode, on all cores.
    pub cpu_seconds: f64,
    pub mebibytes: f64,
}

impl Usage {
    /// The command has to succeed. It gets only the variables that were set on it.
    #[track_caller]
    pub fn of(command: &Command) -> Self {
        let mut measurer = Command::new(std::env::current_exe().unwrap());
        measurer.arg(FLAG).arg(command.get_program()).args(command.get_args()).env_clear();
        measurer.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        measurer.current_dir(command.get_current_dir().unwrap());
        let output = measurer.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let (seconds, cpu_seconds, mebibytes) = serde_json::from_slice(&output.stdout).unwrap();
        Self { seconds, cpu_seconds, mebibytes }
    }

    /// The median of each figure.
    pub fn median(runs: impl IntoIterator<Item = Self>) -> Self {
        let runs: Vec<Self> = runs.into_iter().collect();
        let median = |figure: fn(&Self) -> f64| {
            let mut figures: Vec<f64> = runs.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        Self {
            seconds: median(|run| run.seconds),
            cpu_seconds: median(|run| run.cpu_seconds),
            mebibytes: median(|run| run.mebibytes),
        }
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let digits = if self.seconds < 1.0 { 3 } else { 2 };
        write!(formatter, "{:.digits$} s, {:.0} MiB", self.seconds, self.mebibytes)
    }
}

/// What the copy does.
pub fn report(command: &[String]) -> ExitCode {
    let start = Instant::now();
    let child = Command::new(&command[0]).args(&command[1..]).stdout(Stdio::null()).spawn();
    let ended = child.and_then(Wait4::wait4).unwrap();
    let seconds = start.elapsed().as_secs_f64();
    let cpu_seconds = (ended.rusage.utime + ended.rusage.stime).as_secs_f64();
    println!("[{seconds}, {cpu_seconds}, {}]", ended.rusage.maxrss as f64 / MIB);
    if ended.status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
