//! The service's port: TLS, and clients that are slow or send too much.

use std::io::{Read, Write};
use std::net::TcpStream;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::{Client, QUICK, SERVE, deployed_and_trained, set, simulate, trained};
use crate::deployment::{PAIR, deploy};
use crate::workspace::Workspace;

/// A self-signed certificate for `localhost`, and its key, which is public and serves these tests alone.
const CERTIFICATE: &str = include_str!("../../fixtures/tls/certificate.pem");
const KEY: &str = include_str!("../../fixtures/tls/key.pem");

#[test]
fn off_loopback_the_service_needs_tls_or_the_label_partys_acceptance() {
    let workspace = deployed_and_trained();
    workspace.write("token", "open-sesame");
    set(&workspace, "bank", "token_file = 'token'");
    let (job, bank) = (workspace.read("job.toml"), format!("{SERVE} --as bank --listen 0.0.0.0:0"));
    let refused =
        workspace.refuse(&bank, "cross the network in the clear").saying("accept = [\"plain-http\"]");
    assert!(!refused.stderr.contains("listening on"));
    let simulation = workspace.start(&format!("{SERVE} --simulate --listen 0.0.0.0:0"));
    drop(simulation.until("a deployment would be refused").until("ready to score"));

    crate::deployment::accept(&workspace, "bank", "plain-http");
    drop(workspace.start(&bank).until("listening on http://0.0.0.0"));

    workspace.write("job.toml", &job);
    workspace.write("certificate.pem", CERTIFICATE);
    workspace.write("key.pem", KEY);
    set(&workspace, "bank", "tls_certificate = 'certificate.pem'\ntls_key = 'key.pem'");
    let _shop = workspace.start(&format!("{SERVE} --as shop"));
    let bank = workspace.start(&bank).until("ready to score");
    let _silent = TcpStream::connect(Client::of(&bank).0).unwrap();
    let score = |body: &str| {
        let head = "POST /v1/score HTTP/1.1\r\nAuthorization: Bearer open-sesame\r\nConnection: close";
        over_tls(&Client::of(&bank), &format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
    };
    assert!(score(r#"{"id": "p000"}"#).contains(r#"{"probability":"#));
    assert!(score(&" ".repeat(20 << 20)).starts_with("HTTP/1.1 413"));
}

#[test]
fn a_client_that_sends_many_times_the_limit_reads_its_refusal() {
    let workspace = trained(Workspace::new(QUICK));
    let (client, _all) = simulate(&workspace);
    let body = " ".repeat(50 << 20);
    let (sized, chunked) =
        (format!("Content-Length: {}", body.len()), format!("{:x}\r\n{body}\r\n0\r\n\r\n", body.len()));
    for (head, body, expected) in [
        (format!("POST /v1/score/batch HTTP/1.1\r\n{sized}"), &body, 413),
        ("POST /v1/score HTTP/1.1\r\nTransfer-Encoding: chunked".into(), &chunked, 413),
        (format!("POST /v1/score HTTP/1.1\r\nOrigin: null\r\n{sized}"), &body, 401),
        (format!("POST /v2/score HTTP/1.1\r\n{sized}"), &body, 404),
        (format!("POST /v1/score HTTP/1.1\r\nCookie: {}\r\n{sized}", "a".repeat(1 << 20)), &body, 431),
    ] {
        assert_eq!(client.send(&head, body).0, expected);
    }
    assert_eq!(client.score("p000").0, 200);
}

/// Other systems allow too few open files by default, and have no `/proc`.
#[cfg(target_os = "linux")]
#[test]
fn whole_requests_are_answered_in_bounded_memory_beside_unfinished_ones() {
    let workspace = trained(Workspace::new(QUICK));
    let (client, all) = simulate(&workspace);
    let peak_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", all.child.id())).unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() / 1024
    };
    let (before, score) = (peak_mib(), client.score("p000"));
    let head = "POST /v1/score HTTP/1.1\r\nContent-Length: 4000000\r\n\r\n";
    let large = head.to_owned() + &" ".repeat(2 << 20);
    for (clients, start) in [(600, &head[..20]), (600, &large[..head.len() + 1]), (400, &large)] {
        let stall = |_| {
            let mut stream = TcpStream::connect(&client.0).unwrap();
            stream.write_all(start.as_bytes()).unwrap();
            stream
        };
        let _stalled: Vec<_> = (0..clients).map(stall).collect();
        assert_eq!((client.score("p000"), client.get("/healthz").0), (score.clone(), 200));
        let padded = format!(r#"{{"id": "p000"{}}}"#, " ".repeat(1 << 20));
        assert_eq!(
            client.send(&format!("POST /v1/score HTTP/1.1\r\nContent-Length: {}", padded.len()), &padded).0,
            200
        );
    }
    // The unfinished bodies have 800 MiB in all.
    assert!(peak_mib() - before < 300, "from {before} to {} MiB", peak_mib());
}

#[test]
fn health_checks_on_a_partys_port_leave_the_notes_for_refused_peers() {
    let workspace = Workspace::new("");
    let address = deploy(&workspace, &PAIR, &["bank"]);
    let bank = workspace.start("align job.toml --as bank").until("waiting for shop");
    // The port opens just after that note.
    let connect = || (0..1_000_000).find_map(|_| TcpStream::connect(&address).ok()).unwrap();
    for _ in 0..20 {
        drop(connect());
    }
    connect().write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
    let bank = bank.until("it did not complete the handshake");
    workspace.succeed("align job.toml --as shop");
    assert_eq!(bank.finish().with_status(0).stderr.matches("refused a connection").count(), 1);
}

fn over_tls(client: &Client, request: &str) -> String {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(CERTIFICATE.as_bytes()).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let connection = ClientConnection::new(config.into(), "localhost".try_into().unwrap()).unwrap();
    let (mut stream, mut response) =
        (StreamOwned::new(connection, TcpStream::connect(&client.0).unwrap()), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut response).unwrap();
    response
}
