use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::catalog::Release;
use super::*;

/// Writes a shell script through a child process. A file that we had open ourselves could be
/// inherited by another test's fork, and would then be too busy to execute.
fn script(path: PathBuf, body: &str) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$2" && chmod +x "$2""#;
    let status = Command::new("sh").args(["-c", write, "sh", body]).arg(&path).status().unwrap();
    assert!(status.success());
    path
}

/// An empty machine whose installer is a script, so that no look-up ends in a download.
fn machine(installer: &str) -> (TempDir, Places) {
    let root = TempDir::new().unwrap();
    script(root.path().join("second/micromamba"), installer);
    let places = Places {
        assets: Some(root.path().join("assets")),
        path: vec![root.path().join("first"), root.path().join("second")],
        cache: Some(root.path().join("cache")),
    };
    (root, places)
}

const INSTALLER: &str = r#"echo "$*" >> "$0.log"; mkdir -p "$7/bin"; touch "$7/bin/etcd""#;

#[test]
fn assets_come_before_the_path_and_the_path_before_the_cache() {
    let (root, places) = machine(INSTALLER);
    assert!(places.find(Program::Etcd).unwrap().starts_with(root.path().join("cache")));
    for better in ["second/etcd", "first/etcd", "assets/etcd"] {
        let better = script(root.path().join(better), "");
        assert_eq!(places.find(Program::Etcd).unwrap(), better);
    }
}

#[test]
fn a_kubectl_on_the_path_must_suit_the_server() {
    let (root, places) = machine(INSTALLER);
    let kubectl = |dir: &str, version: &str| {
        let answer = format!(r#"echo '{{"clientVersion": {{"gitVersion": "v{version}"}}}}'"#);
        script(root.path().join(dir).join("kubectl"), &answer)
    };
    let old = kubectl("first", "1.3.4");
    assert_eq!(places.existing(Program::Kubectl), None);
    let pinned = kubectl("second", Program::Kubectl.spec().package.1);
    assert_eq!(places.existing(Program::Kubectl), Some(pinned));
    script(root.path().join("first/kube-apiserver"), "");
    assert_eq!(places.existing(Program::Kubectl), Some(old));
}

#[test]
fn concurrent_callers_share_one_install() {
    let (root, places) = machine(INSTALLER);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(places.find(Program::Etcd).unwrap().exists()));
        }
    });
    let calls = fs::read_to_string(root.path().join("second/micromamba.log")).unwrap();
    assert_eq!(calls.lines().count(), 1);
    assert!(calls.contains("--override-channels --channel=conda-forge"), "{calls}");
}

#[test]
fn an_unfinished_install_is_redone() {
    let (root, places) =
        machine(r#"mkdir -p "$7/bin"; touch "$7/bin/half"; echo full >&2; exit 1"#);
    let error = places.find(Program::Etcd).unwrap_err().to_string();
    assert!(error.contains("cannot install etcd") && error.contains("failed: full"), "{error}");

    script(root.path().join("second/micromamba"), INSTALLER);
    let etcd = places.find(Program::Etcd).unwrap();
    assert!(etcd.exists() && !etcd.with_file_name("half").exists());
}

/// Downloads from a loopback server that has `checksums` and, perhaps, the file `release`.
fn download(checksums: &str, file: Option<&[u8]>, member: Option<&str>) -> Result<Vec<u8>, Error> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let base = format!("http://{}", listener.local_addr().unwrap());
    let answers = [Some(checksums.as_bytes().to_vec()), file.map(<[u8]>::to_vec)];
    thread::spawn(move || {
        for answer in answers {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            let (code, body) = answer.map_or((404, Vec::new()), |body| (200, body));
            let head = format!("connection: close\r\ncontent-length: {}", body.len());
            write!(stream, "HTTP/1.1 {code} -\r\n{head}\r\n\r\n").unwrap();
            stream.write_all(&body).unwrap();
        }
    });
    let release = Release {
        version: "1",
        url: format!("{base}/release"),
        checksums_url: format!("{base}/checksums"),
        member: member.map(Into::into),
    };
    let dir = TempDir::new().unwrap();
    let outcome = download::fetch(&download::agent(None), &release, &dir.path().join("program"));
    let program = executable(dir.path(), "program");
    assert_eq!(program.is_some(), outcome.is_ok());
    outcome.map(|()| fs::read(program.unwrap()).unwrap())
}

fn checksum(content: &[u8]) -> String {
    format!("{:x}", Sha256::digest(content))
}

#[test]
fn a_download_must_match_its_checksum() {
    let published = checksum(b"program");
    assert_eq!(download(&published, Some(b"program"), None).unwrap(), b"program");
    let tampered = download(&published, Some(b"impostor"), None);
    assert!(matches!(tampered, Err(Error::Checksum { .. })), "{tampered:?}");
}

#[test]
fn a_missing_release_is_reported_with_its_address() {
    let error = download(&checksum(b""), None, None).unwrap_err().to_string();
    assert!(error.contains("/release") && error.contains("404"), "{error}");
}

#[test]
fn a_program_is_taken_from_its_tarball() {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Default::default()));
    for (path, content) in [("v1/etcdctl", "other"), ("v1/etcd", "wanted")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    let tarball = builder.into_inner().unwrap().finish().unwrap();
    let list = format!("{}  release.zip\n{}  release\n", checksum(b""), checksum(&tarball));
    assert_eq!(download(&list, Some(&tarball), Some("v1/etcd")).unwrap(), b"wanted");
    assert!(download(&list, Some(&tarball), Some("v1/absent")).is_err());
}
