//! Renders that are never applied, and only compared with the real one.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use crate::render::workspace::Workspace;

const DAY: u64 = 24 * 3600;
/// In a time zone this far off, the date, the hour, the minute and the second are all different.
const SHIFT: i32 = DAY as i32 - 3600 - 61;
/// Of all the subcharts that come as archives.
const MAX_UNPACKED: u64 = 100 << 20;
const MAX_NESTING: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Variant {
    Real,
    /// Over a year from now and in another time zone, so that every timestamp differs.
    Later,
    /// Each random function gives back its arguments. A field then changes only with its inputs,
    /// even if it is a checksum.
    Fixed,
}

impl Variant {
    /// `run` gets the `TZ` for Helm. The chart's files are rewritten while it runs.
    pub fn run<T>(
        self,
        workspace: &Workspace,
        run: impl FnOnce((&'static str, String)) -> T,
    ) -> io::Result<T> {
        let mut originals = Vec::new();
        if self != Self::Real {
            self.rewrite_directory(workspace, Path::new(""), &mut originals)?;
        }
        let result = run(("TZ", self.zone(workspace)?));
        for (path, content) in originals {
            workspace.write_beside(path, content)?;
        }
        Ok(result)
    }

    fn zone(self, workspace: &Workspace) -> io::Result<String> {
        if self != Self::Later {
            return Ok("UTC".into());
        }
        let offset = if since_1970().as_secs() % DAY < DAY / 2 { -SHIFT } else { SHIFT };
        // A TZif file (RFC 8536) with no transitions, one offset and its name.
        let counts = [0u32, 0, 0, 0, 1, 4].map(u32::to_be_bytes).concat();
        let zone = [&b"TZif"[..], &[0; 16], &counts, &offset.to_be_bytes(), &[0, 0], b"UTC\0"];
        workspace.write_beside("zone", zone.concat())?;
        Ok(workspace.root().join("zone").display().to_string())
    }

    /// What stands in for a template function.
    fn function(self, name: &str) -> Option<&'static str> {
        Some(match (self, name) {
            (Self::Later, "now") => "(dateModify `9629h7m7s` now)",
            (Self::Real | Self::Later, _) => return None,
            (_, "now") => "(toDate `2006` `2000`)",
            (_, "uuidv4") => "(print `uuid`)",
            (_, "randInt") => "add",
            (_, "randAlphaNum" | "randAlpha" | "randNumeric" | "randAscii" | "randBytes") => {
                "toString"
            }
            (_, "shuffle" | "htpasswd" | "bcrypt" | "encryptAES" | "genPrivateKey") => "cat",
            (_, "genCA" | "genSelfSignedCert" | "genSignedCert")
            | (_, "genCAWithKey" | "genSelfSignedCertWithKey" | "genSignedCertWithKey") => {
                "dict `Cert` `certificate` `Key` `key`"
            }
            _ => return None,
        })
    }

    fn rewrite_directory(
        self,
        workspace: &Workspace,
        directory: &Path,
        originals: &mut Vec<(PathBuf, Vec<u8>)>,
    ) -> io::Result<()> {
        for entry in
            fs::read_dir(workspace.root().join(directory))?.collect::<io::Result<Vec<_>>>()?
        {
            let path = directory.join(entry.file_name());
            if entry.file_type()?.is_dir() {
                self.rewrite_directory(workspace, &path, originals)?;
                continue;
            }
            let content = fs::read(entry.path())?;
            if let Some(rewritten) = self.rewrite_file(&path, &content, &mut { MAX_UNPACKED }, 0) {
                workspace.write_beside(&path, rewritten)?;
                originals.push((path, content));
            }
        }
        Ok(())
    }

    /// `None` where the file stays as it is.
    fn rewrite_file(
        self,
        path: &Path,
        content: &[u8],
        room: &mut u64,
        depth: usize,
    ) -> Option<Vec<u8>> {
        let is_subchart =
            path.parent()?.ends_with("charts") && path.extension().is_some_and(|it| it == "tgz");
        if is_subchart && depth < MAX_NESTING {
            return self.rewrite_archive(content, room, depth).ok()?;
        }
        // Braces in other files may be meant for another program, and would pass for a timestamp.
        if self == Self::Later && !path.iter().any(|step| step == "templates") {
            return None;
        }
        let text = str::from_utf8(content).ok()?;
        Some(self.rewrite_template(text)).filter(|new| new != text).map(String::into_bytes)
    }

    fn rewrite_archive(
        self,
        content: &[u8],
        room: &mut u64,
        depth: usize,
    ) -> io::Result<Option<Vec<u8>>> {
        let mut packer = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        let mut is_changed = false;
        for entry in tar::Archive::new(GzDecoder::new(content)).entries()? {
            let mut entry = entry?;
            *room = room.checked_sub(entry.size()).ok_or(io::ErrorKind::FileTooLarge)?;
            if !entry.header().entry_type().is_file() {
                continue;
            }
            let path = entry.path()?.into_owned();
            let mut file = Vec::new();
            entry.read_to_end(&mut file)?;
            if let Some(rewritten) = self.rewrite_file(&path, &file, room, depth + 1) {
                file = rewritten;
                is_changed = true;
            }
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(file.len() as u64);
            packer.append_data(&mut header, path, &file[..])?;
        }
        Ok(Some(packer.into_inner()?.finish()?).filter(|_| is_changed))
    }

    /// Replaces the names of functions in actions. Text, strings, comments and fields stay.
    fn rewrite_template(self, mut text: &str) -> String {
        let is_name = |c: char| c.is_alphanumeric() || "_.$".contains(c);
        let past = |text: &str, start: usize, end: &str| {
            text[start..].find(end).map_or(text.len(), |at| start + at + end.len())
        };
        let mut rewritten = String::new();
        let mut is_in_action = false;
        while let Some(first) = text.chars().next() {
            let length = match first {
                _ if !is_in_action => {
                    is_in_action = true;
                    past(text, 0, "{{")
                }
                '}' if text.starts_with("}}") => {
                    is_in_action = false;
                    2
                }
                '/' if text.starts_with("/*") => past(text, 2, "*/"),
                '`' => past(text, 1, "`"),
                '"' => {
                    let mut is_escaped = false;
                    let end = text[1..].find(|c| {
                        !std::mem::replace(&mut is_escaped, false) && {
                            is_escaped = c == '\\';
                            c == '"'
                        }
                    });
                    end.map_or(text.len(), |at| at + 2)
                }
                _ if is_name(first) => text.find(|c| !is_name(c)).unwrap_or(text.len()),
                _ => first.len_utf8(),
            };
            let (token, rest) = text.split_at(length);
            let (name, fields) = token.split_at(token.find('.').unwrap_or(length));
            rewritten.extend([self.function(name).unwrap_or(name), fields]);
            text = rest;
        }
        rewritten
    }
}

/// When the next render may start, if `output` may hold a time that came from a template in the
/// values, which `Later` does not rewrite.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_of_functions_are_rewritten() {
        for (template, expected) in [
            ("now: {{ randAlpha 5 | upper }} randAlpha", "now: {{ toString 5 | upper }} randAlpha"),
            ("{{- now.Unix }}", "{{- (toDate `2006` `2000`).Unix }}"),
            (r#"{{ print "\" now }}" (uuidv4) }}"#, r#"{{ print "\" now }}" ((print `uuid`)) }}"#),
        ] {
            assert_eq!(Variant::Fixed.rewrite_template(template), expected);
        }
        for template in [
            "{{ $now }} {{ .Values.now }} {{ (a).now }}",
            "{{/* now \" */}} now",
            "{{ `{{ now }}` }}",
            "{{ \"é",
        ] {
            assert_eq!(Variant::Fixed.rewrite_template(template), template);
        }
    }
}
