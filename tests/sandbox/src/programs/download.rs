//! Fetching an official release and verifying it.

use std::fs::OpenOptions;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Proxy};

use super::catalog::Release;
use crate::error::{During, Error};

const SIZE_LIMIT: u64 = 1 << 30;

pub(super) fn agent(proxy: Option<Proxy>) -> Agent {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(crate::tls::provider())
        .build();
    Agent::config_builder()
        .tls_config(tls)
        .proxy(proxy)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_global(Some(Duration::from_secs(30 * 60)))
        .build()
        .into()
}

/// Writes the release's program to `target`. Nothing is unpacked or written unverified.
pub(super) fn fetch(agent: &Agent, release: &Release, target: &Path) -> Result<(), Error> {
    let published = published_checksum(agent, release)?;
    let mut content = get(agent, &release.url)?;
    let actual = format!("{:x}", Sha256::digest(&content));
    if actual != published {
        return Err(Error::Checksum { url: release.url.clone(), published, actual });
    }
    if let Some(member) = &release.member {
        content =
            unpack(&content, member).during(format!("unpack {member} from {}", release.url))?;
    }
    OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(0o755)
        .open(target)
        .and_then(|mut file| file.write_all(&content))
        .during(format!("write {}", target.display()))
}

fn published_checksum(agent: &Agent, release: &Release) -> Result<String, Error> {
    let file = release.url.rsplit('/').next().unwrap_or_default();
    let list = get(agent, &release.checksums_url)?;
    let for_file = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [checksum] => Some(checksum.to_lowercase()),
        [checksum, name] if name.trim_start_matches('*') == file => Some(checksum.to_lowercase()),
        _ => None,
    };
    String::from_utf8_lossy(&list).lines().find_map(for_file).ok_or_else(|| Error::Download {
        url: release.checksums_url.clone(),
        reason: format!("it has no checksum for {file}"),
    })
}

fn get(agent: &Agent, url: &str) -> Result<Vec<u8>, Error> {
    agent
        .get(url)
        .call()
        .and_then(|mut answer| answer.body_mut().with_config().limit(SIZE_LIMIT).read_to_vec())
        .map_err(|error| Error::Download { url: url.into(), reason: error.to_string() })
}

fn unpack(archive: &[u8], member: &str) -> io::Result<Vec<u8>> {
    for entry in tar::Archive::new(GzDecoder::new(archive)).entries()? {
        let mut entry = entry?;
        if entry.path()? == Path::new(member) {
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            return Ok(content);
        }
    }
    Err(io::ErrorKind::NotFound.into())
}
