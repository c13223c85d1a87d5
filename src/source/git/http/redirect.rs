//! Where a redirect of the list of refs moves a repository.

use url::Url;

use crate::source::git::address::{Address, Location, Scheme};

/// The repository that a `Location` header names, or why it is not followed.
pub fn follow(from: &Address, location: &str) -> Result<Address, &'static str> {
    const INVALID: &str = "it redirects to a URL that is not valid";
    let asked = Url::parse(&from.endpoint("info/refs"));
    let mut url = asked.and_then(|asked| asked.join(location)).map_err(|_| INVALID)?;
    match (from.scheme, url.scheme()) {
        (_, "https") | (Scheme::Http, "http") => {}
        (_, "http") => return Err("it redirects from https to plain http"),
        _ => return Err("it redirects to a protocol other than HTTP"),
    }
    let Some(path) = url.path().strip_suffix("/info/refs").map(str::to_owned) else {
        return Err("it redirects to a page that is no Git repository, such as a login form");
    };
    url.set_path(&path);
    url.set_query(None);
    url.set_fragment(None);
    let Ok(Location::Remote(mut to)) = Location::parse(url.as_str()) else { return Err(INVALID) };
    // Credentials stay with their server, and a server does not get to choose others.
    (to.user, to.password) = if to.same_server(from) {
        (from.user.clone(), from.password.clone())
    } else {
        (None, None)
    };
    Ok(to)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repositories_are_followed_and_credentials_stay_behind() {
        let from = Address::of("https://me:secret@h/team/app.git");
        for (location, expected) in [
            ("/new.git/info/refs?service=git-upload-pack", Some(("https://h/new.git", true))),
            ("../../lib/info/refs", Some(("https://h/team/lib", true))),
            ("/info/refs", Some(("https://h/", true))),
            ("https://h:8443/a/info/refs", Some(("https://h:8443/a", false))),
            ("//you:other@g/a/info/refs#x", Some(("https://g/a", false))),
            ("http://h/a/info/refs", None),
            ("ssh://h/a/info/refs", None),
            ("file:///a/info/refs", None),
            ("/login?next=/a/info/refs", None),
            ("https://[/info/refs", None),
        ] {
            let to = follow(&from, location).ok().map(|to| (to.to_string(), to.password.is_some()));
            assert_eq!(to, expected.map(|(url, kept)| (url.to_owned(), kept)), "{location}");
        }
    }
}
