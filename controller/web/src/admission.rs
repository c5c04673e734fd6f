//! Who may see the pages.

use crate::site::{Shared, Site};
use axum::{
    extract::{ConnectInfo, Request, State, connect_info::Connected},
    http::{StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
    serve::IncomingStream,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use farm_proto::peers;
use std::net::{IpAddr, SocketAddr};
use tokio::net::TcpListener;

/// The other end of a connection.
#[derive(Clone)]
pub struct Visitor {
    own_end: Option<SocketAddr>,
    other_end: SocketAddr,
}

impl Connected<IncomingStream<'_, TcpListener>> for Visitor {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        Self { own_end: stream.io().local_addr().ok(), other_end: *stream.remote_addr() }
    }
}

pub(crate) async fn admit(
    State(site): Shared,
    ConnectInfo(visitor): ConnectInfo<Visitor>,
    request: Request,
    next: Next,
) -> Response {
    let given = presented(&request).unwrap_or_default();
    if site.is_public || site.tokens.iter().any(|token| token.is(&given)) {
        next.run(request).await
    } else if !site.tokens.is_empty() {
        let advice = "Sign in with any name, and the farm's token as the password.\n";
        (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Basic realm=\"Kernelfarm\"")], advice).into_response()
    } else if !names_this_host(&site, &request) {
        (StatusCode::FORBIDDEN, "These pages are not known by that name. Use localhost, or set public_url.\n")
            .into_response()
    } else if !visitor.own_end.is_some_and(|own_end| peers::is_the_owners(own_end, visitor.other_end)) {
        (StatusCode::FORBIDDEN, "Without FARM_TOKEN, these pages are for the user who started the farm.\n")
            .into_response()
    } else {
        next.run(request).await
    }
}

/// A bearer token, or the password that a browser asked for.
fn presented(request: &Request) -> Option<String> {
    match request.headers().get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')? {
        ("Bearer", token) => Some(token.into()),
        (_, basic) => Some(String::from_utf8(BASE64_STANDARD.decode(basic).ok()?).ok()?.split_once(':')?.1.into()),
    }
}

/// Any site can point a name of its own at this machine, and so have the owner's browser read the pages for it.
fn names_this_host(site: &Site, request: &Request) -> bool {
    let named = request.headers().get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(host) = named.as_ref().map(Authority::host).or(request.uri().host()) else { return false };
    let mut names = site.host.as_deref().into_iter().chain(["localhost"]);
    names.any(|name| name.eq_ignore_ascii_case(host))
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
