//! Connecting to a PostgreSQL server, over TLS that checks the server's name.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::config::{Host, SslMode};
use postgres::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres_rustls::MakeRustlsConnect;
use verfed_core::{Error, Result, refuse};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// A query on a PostgreSQL database. It holds no password.
#[derive(Clone, Debug, PartialEq)]
pub struct Database {
    /// The address, without the parameters that are read here.
    url: String,
    pub(super) query: String,
    /// The file of the certificates to trust, in place of the system's.
    roots: Option<PathBuf>,
    uses_tls: bool,
}

impl Database {
    /// Tells whether the value of `data` names a database.
    pub fn is_named_by(data: &str) -> bool {
        ["postgres://", "postgresql://"].iter().any(|scheme| data.starts_with(scheme))
    }

    /// Checks an address. `folder` is what `sslrootcert` is relative to. An error continues a sentence that
    /// starts with the party, and never quotes the address.
    pub fn new(url: &str, query: &str, folder: &Path) -> Result<Self, &'static str> {
        let (base, parameters) = url.split_once('?').unwrap_or((url, ""));
        let value =
            |key: &str| parameters.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='));
        let others = parameters.split('&').filter(|pair| {
            !pair.is_empty() && !pair.starts_with("sslmode=") && !pair.starts_with("sslrootcert=")
        });
        let url = format!("{base}?{}", Vec::from_iter(others).join("&")).trim_end_matches('?').to_owned();
        let config: Config =
            url.parse().map_err(|_| "needs `data` in the form postgres://USER@HOST:PORT/DATABASE")?;
        let is_local = |host: &Host| match host {
            Host::Tcp(name) => {
                name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
            }
            #[cfg(unix)]
            Host::Unix(_) => true,
        };
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let roots =
            value("sslrootcert").map(|path| folder.join(&*percent_decode_str(path).decode_utf8_lossy()));
        let uses_tls = match value("sslmode") {
            None => !is_local || roots.is_some(),
            Some("require" | "verify-ca" | "verify-full") => true,
            Some("disable") if is_local => false,
            Some(_) => {
                return Err(
                    "needs sslmode=verify-full, since only a database on this machine may be read without TLS",
                );
            }
        };
        if config.get_password().is_some() {
            return Err("has a password in `data`; put it in the environment variable PGPASSWORD");
        }
        Ok(Self { url, query: query.trim().trim_end_matches(';').into(), roots, uses_tls })
    }

    /// Returns the name by which messages call its table.
    pub(super) fn name(&self) -> String {
        format!("the query on {}", self.url.split('?').next().unwrap_or_default())
    }

    pub(super) fn connect(&self) -> Result<Client> {
        let mut config: Config = self.url.parse().expect("checked when it was made");
        config.application_name("verfed").ssl_mode(if self.uses_tls {
            SslMode::Require
        } else {
            SslMode::Disable
        });
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(CONNECT_TIMEOUT);
        }
        let password = std::env::var("PGPASSWORD").ok();
        if let Some(password) = &password {
            config.password(password);
        }
        let tls = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions().expect("the provider has them");
        let tls = tls.with_root_certificates(self.roots()?).with_no_client_auth();
        config.connect(MakeRustlsConnect::new(tls)).map_err(|cause| {
            let cause = explain(&cause);
            let hint = match &cause {
                cause if cause.contains("certificate") => {
                    "; name the certificate to trust with ?sslrootcert=FILE"
                }
                cause if cause.contains("password") && password.is_none() => "; set PGPASSWORD",
                _ => "",
            };
            Error::own(format!("cannot run {}: {cause}{hint}", self.name()))
        })
    }

    fn roots(&self) -> Result<RootCertStore> {
        let certificates =
            match self.roots.clone().or_else(|| std::env::var_os("PGSSLROOTCERT").map(PathBuf::from)) {
                _ if !self.uses_tls => Vec::new(),
                Some(path) => CertificateDer::pem_file_iter(&path)
                    .and_then(Iterator::collect)
                    .map_err(|cause| Error::unreadable(&path, cause))?,
                None => rustls_native_certs::load_native_certs().certs,
            };
        let mut roots = RootCertStore::empty();
        if roots.add_parsable_certificates(certificates).0 == 0 && self.uses_tls {
            refuse!(
                "there is no certificate to check the server of {} against; name one with ?sslrootcert=FILE",
                self.name()
            );
        }
        Ok(roots)
    }
}

/// Words an error with its causes, which hold what the server said.
pub(super) fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string);
    Vec::from_iter(causes.filter(|cause| cause != "db error")).join(": ").replace('\n', " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_local_database_goes_without_tls_and_no_address_has_a_password() {
        let tls = |rest: &str| {
            Database::new(&format!("postgres://{rest}"), "", Path::new(""))
                .map(|database| database.uses_tls)
                .ok()
        };
        assert_eq!(
            [
                "risk@db/loans",
                "localhost/loans?sslmode=require",
                "localhost/x?sslrootcert=a.pem",
                "localhost/x?hostaddr=10.0.0.1"
            ]
            .map(tls),
            [Some(true); 4]
        );
        assert_eq!(["127.0.0.1:5433/loans", "[::1]/loans?sslmode=disable"].map(tls), [Some(false); 2]);
        assert_eq!(
            [
                "db/loans?sslmode=prefer",
                "db/loans?sslmode=disable",
                "risk:pw@db/loans",
                "db/loans?password=pw"
            ]
            .map(tls),
            [None; 4]
        );
    }
}
