#include "signing.h"

#include <ctype.h>
#include <nettle/base16.h>
#include <nettle/hmac.h>

#include "paddock/base/digest.h"

#define METHOD "AWS4-HMAC-SHA256"
#define DAY_BYTES 8 /* as in 20270131 */

/* The server encodes a path once more, as it has come. */
static void append_path(struct buf *text, const char *target)
{
	for (const char *at = target; *at && *at != '?'; at++)
		if (isalnum((unsigned char)*at) || strchr("-_.~/", *at))
			buf_putc(text, *at);
		else
			buf_printf(text, "%%%02X", (unsigned char)*at);
}

static char *sort_query(const char *target)
{
	scoped_strv struct strv pairs = { 0 };

	strv_split(&pairs, strchr(target, '?') ? strchr(target, '?') + 1 : "", "&");
	strv_sort(&pairs);
	return strv_join(&pairs, "&");
}

/* Each step's result is the key of the next. The caller owns the last, in hex. */
static char *chain(const char *secret, const char *const *steps)
{
	scoped_free char *first = xasprintf("AWS4%s", secret);
	char *hex = xcalloc(2 * SHA256_DIGEST_SIZE + 1, 1);
	uint8_t digest[SHA256_DIGEST_SIZE];
	struct hmac_sha256_ctx mac;

	hmac_sha256_set_key(&mac, strlen(first), (const uint8_t *)first);
	for (; *steps; steps++) {
		hmac_sha256_update(&mac, strlen(*steps), (const uint8_t *)*steps);
		hmac_sha256_digest(&mac, sizeof(digest), digest);
		hmac_sha256_set_key(&mac, sizeof(digest), digest);
	}
	base16_encode_update(hex, sizeof(digest), digest);
	return hex;
}

void signing_list_headers(const struct http_request *request, json_object *key, const char *origin,
			  struct strv *lines)
{
	const char *given = http_request_header(request, "authorization"),
		   *time = http_request_header(request, "x-amz-date");
	const char *hash = http_request_header(request, "x-amz-content-sha256"),
		   *region = json_get_string(key, "region", "");
	const char *place = strstr(origin, "//") + 2;
	scoped_strv struct strv words = { 0 };
	scoped_buf struct buf text = { 0 };
	char empty[DIGEST_TEXT_SIZE], digest[DIGEST_TEXT_SIZE];

	strv_split(&words, json_get_string(key, "key", ""), " ");
	if (!given || !strstr(given, json_get_string(key, "standIn", "\n")) || !time ||
	    words.count < 2)
		return;

	const char *token = words.count > 2 ? words.items[2] : NULL;
	const char *names = token ? "host;x-amz-date;x-amz-security-token" : "host;x-amz-date";
	scoped_free char *host =
		xstrndup(place, strlen(place) - (str_ends_in(place, ":443") ? strlen(":443") : 0));
	scoped_free char *query = sort_query(request->target);
	scoped_free char *day = xstrndup(time, DAY_BYTES);

	digest_bytes("", 0, empty);
	buf_printf(&text, "%s\n", request->method);
	append_path(&text, request->target);
	buf_printf(&text, "\n%s\nhost:%s\nx-amz-date:%s\n", query, host, time);
	if (token)
		buf_printf(&text, "x-amz-security-token:%s\n", token);
	buf_printf(&text, "\n%s\n%s", names, hash ? hash : empty);
	digest_bytes(text.data, text.length, digest);

	scoped_free char *scope = xasprintf("%s/%s/bedrock/aws4_request", day, region);
	scoped_free char *signed_text = xasprintf(METHOD "\n%s\n%s\n%s", time, scope, digest);
	scoped_free char *signature =
		chain(words.items[1], (const char *const[]){ day, region, "bedrock", "aws4_request",
							     signed_text, NULL });

	strv_printf(lines, "Host: %s", host);
	strv_printf(lines,
		    "Authorization: " METHOD " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
		    words.items[0], scope, names, signature);
	if (token)
		strv_printf(lines, "X-Amz-Security-Token: %s", token);
}
