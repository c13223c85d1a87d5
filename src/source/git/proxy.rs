//! Which proxy a connection takes, by Git's and curl's rules.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use url::Url;

use super::access::{Proxies, Secret};
use super::address::{Address, Scheme};

/// The proxy, or why the one that applies cannot be used.
pub fn choose(proxies: &Proxies, address: &Address) -> Result<Option<Proxy>, &'static str> {
    let ambient = match address.scheme {
        Scheme::Https => &proxies.https,
        Scheme::Http => &proxies.http,
        Scheme::Ssh | Scheme::Scp => return Ok(None),
    };
    let proxy = proxies.configured.get(address).or(ambient.as_ref()).map_or("", Secret::expose);
    if proxy.is_empty() || is_exempt(&proxies.exceptions, &address.host) {
        return Ok(None);
    }
    let proxy = if proxy.contains("://") { proxy.to_owned() } else { format!("http://{proxy}") };
    // `Url` percent-encodes what a password may hold and `Proxy` would refuse.
    let url = Url::parse(&proxy).map_err(|_| "its URL is not valid")?;
    let proxy = Proxy::new(url.as_str());
    proxy.map(Some).map_err(|_| "its URL is not that of an HTTP, HTTPS or SOCKS proxy")
}

fn is_exempt(exceptions: &str, host: &str) -> bool {
    let covers = |entry: &str| match host.parse::<IpAddr>() {
        Ok(ip) => {
            entry.trim_matches(['[', ']']).parse() == Ok(ip)
                || entry.parse().is_ok_and(|network: IpNet| network.contains(&ip))
        }
        Err(_) => {
            let domain = entry.trim_matches('.').to_lowercase();
            format!(".{}", host.trim_end_matches('.')).ends_with(&format!(".{domain}"))
        }
    };
    exceptions.trim() == "*" || exceptions.split([',', ' ']).any(covers)
}

#[cfg(test)]
mod tests {
    use ureq::ProxyProtocol::{Http, Socks5h};

    use super::*;

    #[test]
    fn exceptions_cover_domains_and_networks() {
        for (exceptions, host, exempt) in [
            ("*", "git.example", true),
            ("other, .Example", "git.example", true),
            ("git.example", "git.example", true),
            ("it.example", "git.example", false),
            ("", "git.example", false),
            ("192.0.2.0/24", "192.0.2.7", true),
            ("2.7", "192.0.2.7", false),
            ("[::1]", "::1", true),
        ] {
            assert_eq!(is_exempt(exceptions, host), exempt, "{host} in {exceptions}");
        }
    }

    #[test]
    fn a_proxy_is_used_or_refused_but_never_skipped() {
        let choice = |proxy: &str, url| {
            let proxy = Some(Secret::from(proxy));
            let proxies = Proxies { https: proxy.clone(), http: proxy, ..Proxies::default() };
            let chosen = choose(&proxies, &Address::of(url));
            chosen.map(|proxy| proxy.map(|proxy| (proxy.protocol(), proxy.port())))
        };
        assert_eq!(choice("p:3128", "https://h/r"), Ok(Some((Http, 3128))));
        assert_eq!(choice("me:a b@p:3128", "http://h/r"), Ok(Some((Http, 3128))));
        assert_eq!(choice("socks5h://p", "https://h/r"), Ok(Some((Socks5h, 1080))));
        assert_eq!(choice("p:3128", "git@h:r"), Ok(None));
        assert!(choice("ftp://p", "https://h/r").is_err());
    }
}
