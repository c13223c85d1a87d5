//! How a command ends: its output, its errors and its exit code.

use std::io::{self, Write};
use std::process::ExitCode;

use crate::problem::Problem;
use crate::report::{self, Severity};

#[derive(Clone, Copy, Debug)]
pub enum Exit {
    Done = 0,
    /// Nothing was changed.
    BadInput = 2,
    Failed = 3,
    Held = 4,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

pub struct Failure {
    pub exit: Exit,
    pub problems: Vec<Problem>,
}

impl From<Vec<Problem>> for Failure {
    fn from(problems: Vec<Problem>) -> Self {
        Self { exit: Exit::BadInput, problems }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}

impl Failure {
    pub fn report(self) -> Exit {
        tell(Severity::Error, &self.problems);
        self.exit
    }
}

pub fn tell(severity: Severity, problems: &[Problem]) {
    for problem in problems {
        _ = writeln!(io::stderr(), "{}", report::problem(severity, problem));
    }
}

/// Writes a command's result. A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) -> Result<Exit, Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(Failure {
            exit: Exit::Failed,
            problems: vec![Problem::new(format!("cannot write the output: {error}"))],
        }),
        _ => Ok(Exit::Done),
    }
}

pub fn print_json(value: &impl serde::Serialize) -> Result<Exit, Failure> {
    let text =
        serde_json::to_string_pretty(value).map_err(|error| Problem::new(error.to_string()))?;
    print(&(text + "\n"))
}
