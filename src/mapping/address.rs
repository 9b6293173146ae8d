//! IP addresses. IPv4 is mapped into IPv6, so that one field holds and orders both.

use std::net::{IpAddr, Ipv6Addr};
use std::ops::RangeInclusive;

use super::scalar::{Malformed, preview};
use crate::error::{Error, Result};

pub(super) fn parse(text: &str) -> Result<Ipv6Addr, Malformed> {
    // A zone, as in `fe80::1%eth0`, only means something on the host that wrote it.
    let address = match text.split_once('%') {
        Some((address, _zone)) if address.contains(':') => address,
        _ => text,
    };
    match address.parse() {
        Ok(IpAddr::V4(address)) => Ok(address.to_ipv6_mapped()),
        Ok(IpAddr::V6(address)) => Ok(address),
        Err(_) => Err("it is not an IP address".into()),
    }
}

/// One address, or a CIDR block such as `10.0.0.0/8`.
pub(super) fn parse_block(text: &str) -> Result<RangeInclusive<Ipv6Addr>, Malformed> {
    let Some((address, prefix)) = text.split_once('/') else {
        return parse(text).map(|address| address..=address);
    };
    let width: u32 = if address.contains(':') { 128 } else { 32 };
    let host_bits = prefix.parse().ok().and_then(|prefix| width.checked_sub(prefix));
    let host_bits = host_bits.ok_or_else(|| format!("a prefix has 0 to {width} bits"))?;
    let hosts = u128::MAX.unbounded_shr(128 - host_bits);
    let bits = parse(address)?.to_bits();
    Ok((bits & !hosts).into()..=(bits | hosts).into())
}

/// For an address in a request.
pub(crate) fn parse_address(text: &str) -> Result<Ipv6Addr> {
    parse(text).map_err(|why| invalid(text, &why))
}

/// For an address or a CIDR block in a request.
pub(crate) fn parse_address_block(text: &str) -> Result<RangeInclusive<Ipv6Addr>> {
    parse_block(text).map_err(|why| invalid(text, &why))
}

fn invalid(text: &str, why: &str) -> Error {
    Error::illegal_argument(format!("failed to parse [{}]: {why}", preview(text)))
}
