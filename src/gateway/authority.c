#include "authority.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/x509v3.h>
#include <stdio.h>
#include <sys/mman.h>

#include "paddock/base/digest.h"
#include "paddock/base/fs.h"
#include "paddock/base/units.h"
#include "paddock/model/address.h"

#define DAY_S (24L * 60 * 60)
#define LEAF_DAYS 365
#define AUTHORITY_DAYS 3650
#define AUTHORITIES_MAX_BYTES (4 * MIB)

#define JAVA_MAGIC "\xfe\xed\xfe\xed\0\0\0\2"
#define JAVA_HEAD_BYTES 12
#define JAVA_PASSWORD "changeit"
#define SHA1_BYTES 20

static void drop_key(EVP_PKEY **key)
{
	EVP_PKEY_free(*key);
}

static void drop_certificate(X509 **certificate)
{
	X509_free(*certificate);
}

static void drop_stream(BIO **stream)
{
	BIO_free(*stream);
}

#define scoped_key SCOPED(drop_key)
#define scoped_certificate SCOPED(drop_certificate)
#define scoped_stream SCOPED(drop_stream)

static X509 *read_certificate(const char *text)
{
	scoped_stream BIO *stream = BIO_new_mem_buf(text, -1);

	return PEM_read_bio_X509(stream, NULL, NULL, NULL);
}

static char *take_text(BIO *stream)
{
	char *bytes;
	long length = BIO_get_mem_data(stream, &bytes);
	char *text = xstrndup(bytes, (size_t)length);

	(void)BIO_reset(stream);
	return text;
}

/* `extensions` are names and values in turn, as x509v3_config(5) has them, and end in NULL. */
static bool extend(X509 *certificate, X509 *issuer, const char *const *extensions)
{
	X509V3_CTX context;
	bool is_sound = true;

	X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
	for (; is_sound && *extensions; extensions += 2) {
		X509_EXTENSION *extension = X509V3_EXT_nconf(NULL, &context, extensions[0],
							     extensions[1]);

		is_sound = extension && X509_add_ext(certificate, extension, -1);
		X509_EXTENSION_free(extension);
	}
	return is_sound;
}

/* With no issuer, it signs itself. */
static int certify(struct identity *made, const char *name, const char *const *extensions,
		   X509 *issuer, EVP_PKEY *issuers_key, struct error *err)
{
	scoped_key EVP_PKEY *key = EVP_EC_gen("P-256");
	scoped_certificate X509 *certificate = X509_new();
	scoped_stream BIO *text = BIO_new(BIO_s_secmem());
	X509_NAME *subject = X509_get_subject_name(certificate);
	uint64_t serial;

	arc4random_buf(&serial, sizeof(serial));
	if (!key || !X509_set_version(certificate, X509_VERSION_3) ||
	    !ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) ||
	    !X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) ||
	    !X509_gmtime_adj(X509_getm_notAfter(certificate),
			     DAY_S * (issuer ? LEAF_DAYS : AUTHORITY_DAYS)) ||
	    !X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const uint8_t *)name,
					(int)strnlen(name, ub_common_name), -1, 0) ||
	    !X509_set_issuer_name(certificate, issuer ? X509_get_subject_name(issuer) : subject) ||
	    !X509_set_pubkey(certificate, key) ||
	    !extend(certificate, issuer ? issuer : certificate, extensions) ||
	    !X509_sign(certificate, issuer ? issuers_key : key, EVP_sha256()) ||
	    !PEM_write_bio_X509(text, certificate))
		return error_set(err, "OpenSSL cannot make a certificate for %s", name);
	made->certificate = take_text(text);
	PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL);
	made->key = take_text(text);
	return 0;
}

int authority_make(struct identity *authority, const char *run, struct error *err)
{
	static const char *const extensions[] = { "basicConstraints",
						  "critical,CA:TRUE,pathlen:0",
						  "keyUsage",
						  "critical,keyCertSign,cRLSign",
						  "subjectKeyIdentifier",
						  "hash",
						  NULL };
	scoped_free char *name = xasprintf("Paddock, for %s", run);

	return certify(authority, name, extensions, NULL, NULL, err);
}

int authority_issue(const struct identity *authority, const char *host, struct identity *issued,
		    struct error *err)
{
	scoped_stream BIO *stream = BIO_new_mem_buf(authority->key, -1);
	scoped_key EVP_PKEY *key = PEM_read_bio_PrivateKey(stream, NULL, NULL, NULL);
	scoped_certificate X509 *issuer = read_certificate(authority->certificate);
	scoped_free char *names =
		xasprintf("%s:%s%s", address_parse(host, &(struct address){ 0 }) ? "IP" : "DNS",
			  host, str_eq(host, "localhost") ? ",IP:127.0.0.1,IP:::1" : "");
	const char *const extensions[] = { "basicConstraints",
					   "critical,CA:FALSE",
					   "keyUsage",
					   "critical,digitalSignature",
					   "extendedKeyUsage",
					   "serverAuth",
					   "subjectKeyIdentifier",
					   "hash",
					   "authorityKeyIdentifier",
					   "keyid",
					   "subjectAltName",
					   names,
					   NULL };

	if (!key || !issuer)
		return error_set(err, "the run's authority cannot be read");
	if (certify(issued, host, extensions, issuer, key, err) < 0)
		return -1;

	/* Chromium can be told to trust only a key that the server shows. */
	scoped_free char *alone = issued->certificate;
	issued->certificate = xasprintf("%s%s", alone, authority->certificate);
	return 0;
}

char *authority_pin(const struct identity *authority)
{
	scoped_certificate X509 *certificate = read_certificate(authority->certificate);
	uint8_t *key = NULL, hash[SHA256_DIGEST_LENGTH];
	int length = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key);
	char *text = xcalloc(2, sizeof(hash));

	SHA256(key, (size_t)MAX(length, 0), hash);
	OPENSSL_free(key);
	EVP_EncodeBlock((uint8_t *)text, hash, sizeof(hash));
	return text;
}

void identity_free(struct identity *identity)
{
	if (identity->key)
		explicit_bzero(identity->key, strlen(identity->key));
	free(TAKE(identity->key));
	free(TAKE(identity->certificate));
}

static void put_number(struct buf *out, uint32_t number)
{
	buf_append(out, &(uint32_t){ htonl(number) }, sizeof(number));
}

/* JKS: a tag, an alias, a time, a type and the certificate. The store's count is raised. */
static void add_java_entry(struct buf *store, X509 *certificate)
{
	uint8_t *encoded = NULL;
	int length = i2d_X509(certificate, &encoded);
	uint32_t count;

	memcpy(&count, store->data + JAVA_HEAD_BYTES - sizeof(count), sizeof(count));
	count = htonl(ntohl(count) + 1);
	memcpy(store->data + JAVA_HEAD_BYTES - sizeof(count), &count, sizeof(count));
	put_number(store, 2);
	buf_append(store, "\0\20", 2);
	buf_printf(store, "paddock-%08x", ntohl(count));
	buf_append(store, "\0\0\0\0\0\0\0\0\0\5X.509", 15);
	put_number(store, (uint32_t)length);
	buf_append(store, encoded, (size_t)length);
	OPENSSL_free(encoded);
}

/* Java has shipped its own in PKCS #12 since version 18, and reads either form under the same name.
 */
static bool convert_for_java(const struct buf *original, struct buf *store)
{
	const uint8_t *bytes = (const uint8_t *)buf_text(original);
	PKCS12 *all = d2i_PKCS12(NULL, &bytes, (long)original->length);
	STACK_OF(PKCS7) *parts = all ? PKCS12_unpack_authsafes(all) : NULL;

	buf_append(store, JAVA_MAGIC "\0\0\0\0", JAVA_HEAD_BYTES);
	for (int i = 0; i < sk_PKCS7_num(parts); i++) {
		PKCS7 *part = sk_PKCS7_value(parts, i);
		STACK_OF(PKCS12_SAFEBAG) *bags =
			PKCS7_type_is_data(part) ? PKCS12_unpack_p7data(part) :
						   PKCS12_unpack_p7encdata(part, JAVA_PASSWORD, -1);

		for (int j = 0; j < sk_PKCS12_SAFEBAG_num(bags); j++) {
			scoped_certificate X509 *certificate =
				PKCS12_SAFEBAG_get1_cert(sk_PKCS12_SAFEBAG_value(bags, j));

			if (certificate)
				add_java_entry(store, certificate);
		}
		sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
	}
	sk_PKCS7_pop_free(parts, PKCS7_free);
	PKCS12_free(all);
	return store->length > JAVA_HEAD_BYTES;
}

bool authority_join_java(const struct identity *authority, const struct buf *original,
			 struct buf *joined)
{
	/* The password in UTF-16, and the words that the format puts after it. */
	static char salt[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
	scoped_certificate X509 *certificate = read_certificate(authority->certificate);
	uint8_t digest[DIGEST_MAX_BYTES];

	if (original->length >= JAVA_HEAD_BYTES + SHA1_BYTES &&
	    memcmp(original->data, JAVA_MAGIC, sizeof(JAVA_MAGIC) - 1) == 0)
		buf_append(joined, original->data, original->length - SHA1_BYTES);
	else if (!convert_for_java(original, joined))
		return false;
	add_java_entry(joined, certificate);
	digest_parts(DIGEST_SHA1,
		     (struct iovec[]){ { salt, sizeof(salt) - 1 },
				       { joined->data, joined->length } },
		     2, digest);
	buf_append(joined, digest, SHA1_BYTES);
	return true;
}

static void add_file(const struct trusted *trusted, const char *path)
{
	scoped_free char *text = path ? fs_read(AT_FDCWD, path, AUTHORITIES_MAX_BYTES) : NULL;

	if (!text)
		return;
	dprintf(trusted->file, "%s\n", text);
	X509_STORE_load_file(trusted->store, path);
}

void trusted_load(struct trusted *trusted, json_object *orders)
{
	scoped_strv struct strv files = { 0 };

	*trusted = (struct trusted){ memfd_create("authorities", MFD_CLOEXEC),
				     json_get_string(orders, "authorityFolder", NULL),
				     X509_STORE_new() };
	json_get_strv(orders, "authorityFiles", &files);
	add_file(trusted, curl_version_info(CURLVERSION_NOW)->cainfo);
	strv_each(file, &files)
		add_file(trusted, file);
	if (trusted->folder)
		X509_STORE_load_path(trusted->store, trusted->folder);
	X509_STORE_set_flags(trusted->store, X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN);
	ERR_clear_error();
}
