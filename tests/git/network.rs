//! Proxies, redirects and servers that stall.

use std::io::{self, Write};
use std::net::TcpListener;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::mock::{CHALLENGE, Mock};
use crate::user::User;
use crate::{GITEA, SHARED};

const LISTING: &str = "Content-Type: application/x-git-upload-pack-advertisement";

fn with_token() -> User {
    User::new().with("TOPOSYNC_GIT_TOKEN", "canary")
}

#[test]
fn proxies_are_taken_as_git_takes_them() {
    let is_used = |prepare: &dyn Fn(User, String) -> User| {
        let proxy = Mock::proxy(&GITEA.server(), "");
        let user = prepare(User::of_gitea(), proxy.address.to_string());
        assert_eq!(user.names(&[&SHARED]), "shared");
        assert!(!proxy.saw_credentials());
        !proxy.requests().is_empty()
    };
    let configured = |user: User, proxy: &str| {
        user.write(".gitconfig", format!("[http]\nproxy = {proxy}\n"));
        user
    };
    assert!(is_used(&|user, proxy| user.with("https_proxy", format!("http://{proxy}"))));
    assert!(is_used(&|user, proxy| user.with("ALL_PROXY", proxy)));
    assert!(is_used(&|user, proxy| configured(user, &proxy)));
    assert!(!is_used(&|user, proxy| configured(user, "").with("https_proxy", proxy)));
    assert!(!is_used(&|user, proxy| configured(user, &proxy).with("no_proxy", "a,127.0.0.0/8")));
}

#[test]
fn a_proxy_gets_its_password_and_no_message_does() {
    // `me:canary`
    let proxy = Mock::proxy(&GITEA.server(), "Proxy-Authorization: Basic bWU6Y2FuYXJ5\r\n");
    let user =
        |login| User::of_gitea().with("https_proxy", format!("http://{login}@{}", proxy.address));
    assert_eq!(user("me:canary").names(&[&SHARED]), "shared");
    assert!(!user("you:canary").fails(&[&SHARED], "cannot use the proxy").contains("canary"));
}

#[test]
fn credentials_do_not_follow_a_redirect_to_another_server() {
    // The second asks for them in a successful answer, which libgit2 would take as a challenge.
    let unprompted = format!("200 OK\r\n{LISTING}\r\nWWW-Authenticate: Basic realm=\"git\"");
    for (ip, answer, expected) in [
        ("127.0.0.2", CHALLENGE.to_owned(), "cannot redirect"),
        ("127.0.0.2", unprompted, "cannot redirect"),
        ("127.0.0.1", CHALLENGE.to_owned(), "redirects to another server"),
    ] {
        let other = Mock::answering(ip, move |_| answer.clone());
        let moved =
            format!("302 Found\r\nLocation: {}/info/refs?service=git-upload-pack", other.url());
        let home = Mock::answering("127.0.0.1", move |head| {
            if head.contains("Authorization") { moved.clone() } else { CHALLENGE.into() }
        });
        with_token().fails(&[&home.url()], expected);
        assert!(home.saw_credentials() && !other.saw_credentials(), "{ip}");
    }
}

#[test]
fn the_users_url_rewrites_do_not_move_a_fetch() {
    let [home, other] = [(); 2].map(|()| Mock::answering("127.0.0.1", |_| CHALLENGE.into()));
    let user = with_token().with("TOPOSYNC_GIT_USERNAME", "me");
    user.write(".gitconfig", format!("[url \"{}\"]\ninsteadOf = {}\n", other.url(), home.url()));
    user.fails(&[&home.url()], "rejected");
    assert!(home.requests().concat().contains(&BASE64_STANDARD.encode("me:canary")));
    assert!(other.requests().is_empty());
}

#[test]
fn a_token_that_the_server_repeats_is_masked() {
    let server = Mock::answering("127.0.0.1", |head| {
        if head.contains("Authorization") { "200 OK\r\nContent-Type: a/canary" } else { CHALLENGE }
            .into()
    });
    with_token().fails(&[&server.url()], "'a/***'");
}

#[test]
fn a_silent_server_times_out() {
    // The kernel accepts the connections, and nobody ever answers.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let user = User::new().with("TOPOSYNC_GIT_TIMEOUT", "300ms");
    for scheme in ["http", "https", "ssh"] {
        let url = format!("{scheme}://{}/app.git", listener.local_addr().unwrap());
        user.fails(&[&url], "made no progress for 300ms");
    }
}

#[test]
fn a_server_that_stalls_after_the_listing_times_out() {
    let server = Mock::start("127.0.0.1", |head, mut stream| {
        if head.starts_with("GET") {
            let line = format!("{} HEAD\0shallow\n", "1".repeat(40));
            let body =
                format!("001e# service=git-upload-pack\n0000{:04x}{line}0000", line.len() + 4);
            let length = format!("Content-Length: {}\r\nConnection: close", body.len());
            write!(stream, "HTTP/1.1 200 OK\r\n{LISTING}\r\n{length}\r\n\r\n{body}").unwrap();
        }
        _ = io::copy(&mut stream, &mut io::sink());
    });
    User::new().with("TOPOSYNC_GIT_TIMEOUT", "2").fails(&[&server.url()], "no progress for 2s");
    assert_eq!(server.requests().len(), 2, "the download is not tried again");
}
