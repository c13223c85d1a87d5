//! A seed to a history of accidents. No I/O.

use std::fmt;
use std::time::Duration;

use fastrand::Rng;
use sandbox::Storm;

use super::repository::{Content, Damage, File, Files};

#[derive(Debug, PartialEq)]
pub struct History {
    pub driver: Driver,
    pub first: Files,
    pub steps: Vec<Step>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Commands,
    /// One agent with a Sync for each app, which follow the repository's commits.
    Syncs,
    /// The same, with Syncs that follow its work tree.
    Directories,
}

#[derive(Debug, PartialEq)]
pub struct Step {
    pub action: Action,
    pub storm: Storm,
    /// How many writes toposync gets to send before it is killed and started again.
    pub kill_after: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Ordinary work, after which the repository has these files.
    Commit(Files),
    /// A commit that changes no object.
    Unrelated,
    /// A file goes to the other app.
    Move(usize),
    /// A file is damaged, synced, and then repaired.
    Damage(usize, Damage),
    /// A sync in which files can be written only in part.
    FullDisk,
    Restore,
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Commit(_) => "ordinary commit",
            Self::Unrelated => "unrelated commit",
            Self::Move(_) => "move",
            Self::Damage(_, Damage::Empty | Damage::ErrorText) => "emptied file",
            Self::Damage(_, Damage::LostSeparator) => "lost separator",
            Self::Damage(_, Damage::Cut(_) | Damage::Missing) => "half-written or missing file",
            Self::FullDisk => "full temporary directory",
            Self::Restore => "restore",
        }
    }
}

struct Generator {
    random: Rng,
    driver: Driver,
    files: Files,
    next_serial: usize,
}

impl History {
    pub fn of(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let drivers = [Driver::Commands, Driver::Commands, Driver::Syncs, Driver::Directories];
        let driver = drivers[random.usize(..drivers.len())];
        let mut generator = Generator { random, driver, files: Files::new(), next_serial: 0 };
        for _ in 0..generator.random.u8(3..=5) {
            generator.add_manifests();
        }
        if generator.random.bool() {
            generator.add(Content::Hook);
        }
        if generator.random.u8(..3) == 0 {
            let looks_up = generator.random.bool();
            generator.add(Content::Chart { looks_up });
        }
        let first = generator.files.clone();
        let steps = (0..generator.random.u8(3..=5)).map(|_| generator.step()).collect();
        Self { driver, first, steps }
    }
}

impl Generator {
    fn add(&mut self, content: Content) {
        self.files
            .insert(self.next_serial, File { app: self.random.usize(..2), content, revision: 0 });
        self.next_serial += 1;
    }

    fn add_manifests(&mut self) {
        let contents = [Content::ConfigMaps, Content::Secret, Content::Workload, Content::Pvc];
        let content = contents[self.random.usize(..contents.len())];
        self.add(content);
    }

    fn choose(&mut self, fits: impl Fn(Content) -> bool) -> Option<usize> {
        let fitting = self.files.iter().filter(|(_, file)| fits(file.content));
        self.random.choice(fitting.map(|(serial, _)| *serial).collect::<Vec<_>>())
    }

    fn step(&mut self) -> Step {
        let action = std::iter::repeat_with(|| self.action()).flatten().next().unwrap();
        let storm = Storm {
            seed: self.random.u64(..),
            percent: self.random.u8(0..=10),
            most: self.random.usize(0..=4),
            longest_outage: Duration::from_secs(2),
        };
        let kill_after = (self.random.u8(..4) == 0).then(|| self.random.usize(1..=6));
        Step { action, storm, kill_after }
    }

    /// `None` for one that this history has no use for.
    fn action(&mut self) -> Option<Action> {
        let is_directory = self.driver == Driver::Directories;
        Some(match self.random.u8(..12) {
            0..2 => self.commit(),
            2 => Action::Unrelated,
            // A handover from a directory waits as long as a prune does, which here is for ever.
            3..5 if !is_directory => {
                let serial = self.choose(Content::is_plain)?;
                self.files.get_mut(&serial)?.app ^= 1;
                Action::Move(serial)
            }
            5..9 => {
                let serial = self.choose(|content| content != Content::Hook)?;
                let damage = match self.random.u8(..5) {
                    0 => Damage::Empty,
                    1 => Damage::ErrorText,
                    2 => Damage::LostSeparator,
                    3 if is_directory => Damage::Missing,
                    _ => Damage::Cut(self.random.u8(1..100)),
                };
                Action::Damage(serial, damage)
            }
            9..11 if self.driver == Driver::Commands => {
                self.choose(|content| matches!(content, Content::Chart { .. }))?;
                Action::FullDisk
            }
            11 => Action::Restore,
            _ => return None,
        })
    }

    fn commit(&mut self) -> Action {
        if let Some(serial) = self.choose(|content| content.is_plain() && content != Content::Pvc) {
            self.files.remove(&serial);
        }
        for file in self.files.values_mut() {
            file.revision += u32::from(self.random.bool());
        }
        self.add_manifests();
        Action::Commit(self.files.clone())
    }
}

impl fmt::Display for History {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        writeln!(out, "{:?} with {:?}", self.driver, self.first)?;
        self.steps
            .iter()
            .enumerate()
            .try_for_each(|(index, step)| writeln!(out, "step {index}: {step:?}"))
    }
}

#[test]
fn the_usual_seeds_have_each_driver_and_each_accident() {
    let histories: Vec<_> =
        super::super::seeds(super::super::USUAL_ACCIDENTS).into_iter().map(History::of).collect();
    for driver in [Driver::Commands, Driver::Syncs, Driver::Directories] {
        assert!(histories.iter().any(|history| history.driver == driver), "{driver:?}");
    }
    let steps = histories.iter().flat_map(|history| &history.steps);
    let names: std::collections::BTreeSet<_> = steps.map(|step| step.action.name()).collect();
    assert_eq!(names.len(), 8, "{names:?}");
}
