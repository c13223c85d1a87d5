//! Makes a timestamp differ between two renders, however quickly they follow each other.

use std::io;
use std::time::{Duration, SystemTime};

use crate::render::workspace::Workspace;

const DAY: u64 = 24 * 3600;
/// In a time zone this far off, the date, the hour, the minute and the second are all different.
const SHIFT: i32 = DAY as i32 - 3600 - 61;

#[derive(Clone, Copy)]
pub enum Clock {
    Real,
    /// For a render that is only compared with another.
    Shifted,
}

impl Clock {
    /// The `TZ` for Helm.
    pub fn variable(self, workspace: &Workspace) -> io::Result<(&'static str, String)> {
        let Self::Shifted = self else { return Ok(("TZ", "UTC".into())) };
        let offset = if since_1970().as_secs() % DAY < DAY / 2 { -SHIFT } else { SHIFT };
        // A TZif file (RFC 8536) with no transitions, one offset and its name.
        let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
        let zone = [&b"TZif"[..], &[0; 16], &counts, &offset.to_be_bytes(), &[0, 0], b"UTC\0"];
        workspace.write_beside("zone", zone.concat())?;
        Ok(("TZ", workspace.root().join("zone").display().to_string()))
    }
}

/// When the next render may start, if `output` may hold a time that no time zone changes.
pub fn next_second(output: &str) -> Option<SystemTime> {
    let seconds = since_1970().as_secs();
    let date = humantime::format_rfc3339(SystemTime::now()).to_string();
    (output.contains(&date[..4]) || output.contains(&(seconds / 100_000).to_string()))
        .then(|| SystemTime::UNIX_EPOCH + Duration::from_secs(seconds + 1))
}

pub fn wait_until(time: Option<SystemTime>) {
    let left = time.and_then(|time| time.duration_since(SystemTime::now()).ok());
    std::thread::sleep(left.unwrap_or_default().min(Duration::from_secs(1)));
}

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}
