/** An instance, a cluster or a proxy of RDS, in any partition. */
const RDS_HOST = /\.rds\.([\w-]+\.)?amazonaws\.com(\.cn)?\.?$/i;

/** Node's codes for a chain that ends at an authority which it does not know. */
const UNKNOWN_AUTHORITY =
  /^(UNABLE_TO_GET_ISSUER_CERT(_LOCALLY)?|UNABLE_TO_VERIFY_LEAF_SIGNATURE|.*SELF_SIGNED_CERT.*)$/;

const AMAZON_AUTHORITIES = 'https://truststore.pki.rds.amazonaws.com/global/global-bundle.pem';

export function isRdsHost(host: string | undefined): boolean {
  return RDS_HOST.test(host ?? '');
}

/** What to do about a certificate that was refused with this error code. It names no host. */
export function certificateAdvice(code: string): string | undefined {
  if (code === 'ERR_TLS_CERT_ALTNAME_INVALID')
    return "Connect by the name that is in the server's certificate, or set sslmode to verify-ca.";
  if (code === 'CERT_HAS_EXPIRED') return "Renew the server's certificate.";
  if (!UNKNOWN_AUTHORITY.test(code)) return undefined;
  return (
    "Name the file of the certificate's authority in sslrootcert, or in NODE_EXTRA_CA_CERTS. " +
    `For RDS, download ${AMAZON_AUTHORITIES}. With sslmode=require and no such file, nothing is verified.`
  );
}
