//! What a certificate says. Whether to believe it is rustls's to decide.

use rustls::pki_types::CertificateDer;
use x509_cert::certificate::{CertificateInner, Profile};
use x509_cert::der::{self, Decode, Encode};
use x509_cert::serial_number::SerialNumber;

/// Takes a serial number of any length, as rustls and OpenSSL do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Lenient;

impl Profile for Lenient {
    fn check_serial_number(_: &SerialNumber<Self>) -> der::Result<()> {
        Ok(())
    }
}

fn parse(certificate: &CertificateDer) -> der::Result<CertificateInner<Lenient>> {
    CertificateInner::from_der(certificate)
}

pub fn public_key(certificate: &CertificateDer) -> der::Result<Vec<u8>> {
    parse(certificate)?.tbs_certificate().subject_public_key_info().to_der()
}

/// In Unix seconds.
pub fn expiry(certificate: &CertificateDer) -> Option<u64> {
    let certificate = parse(certificate).ok()?;
    Some(certificate.tbs_certificate().validity().not_after.to_unix_duration().as_secs())
}

/// The CN of its subject.
pub fn common_name(certificate: &CertificateDer) -> Option<String> {
    let certificate = parse(certificate).ok()?;
    let name = certificate.tbs_certificate().subject().common_name().ok()??;
    Some(name.value().into_owned())
}

#[test]
fn a_long_serial_number_hides_nothing() {
    let mut params = rcgen::CertificateParams::default();
    params.serial_number = Some(vec![0x7f; 32].into());
    params.distinguished_name.push(rcgen::DnType::CommonName, "app");
    let certificate = params.self_signed(&rcgen::KeyPair::generate().unwrap()).unwrap();
    assert_eq!(common_name(certificate.der()).as_deref(), Some("app"));
}
