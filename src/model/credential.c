#include "paddock/model/credential.h"

#include "paddock/base/fields.h"

#include <ctype.h>
#include <strings.h>

static const struct field credential_fields[] = {
	FIELD(struct credential, env, "env", .fallback = ""),
	FIELD(struct credential, url, "url", .fallback = ""),
	FIELD(struct credential, url_env, "urlEnv", .fallback = ""),
	FIELD(struct credential, header, "header"),
	FIELD(struct credential, command, "command"),
	FIELD(struct credential, region, "region"),
	FIELDS_END,
};

struct credential credential_of(json_object *written)
{
	struct credential credential = { 0 };

	fields_read(credential_fields, &credential, written);
	return credential;
}

static bool is_made_of(const char *text, const char *punctuation)
{
	while (isalnum((unsigned char)*text) || (*text && strchr(punctuation, *text)))
		text++;
	return !*text;
}

int credential_check(json_object *written, struct error *err)
{
	struct credential credential = credential_of(written);

	if (!*credential.env || !*credential.url || !*credential.url_env)
		return error_set(
			err,
			"a credential needs \"env\", the variable with the key; \"url\", where it "
			"is sent; and \"urlEnv\", the variable from which the run takes its URL");
	if (!is_made_of(credential.env, "_") || !is_made_of(credential.url_env, "_") ||
	    str_eq(credential.env, credential.url_env))
		return error_set(
			err,
			"\"env\" and \"urlEnv\" take the names of two variables, and no values");
	if (credential.header && (!*credential.header || !is_made_of(credential.header, "-_")))
		return error_set(err, "\"header\" takes a header's name alone, as X-Token");
	return upstream_parse(credential.url, &(struct upstream){ 0 }, err);
}

static int read_place(const char *place, struct upstream *upstream, struct error *err)
{
	const char *colon = strrchr(place + (place[0] == '[' ? strcspn(place, "]") : 0), ':');
	scoped_free char *host = xstrndup(place, colon ? (size_t)(colon - place) : strlen(place));
	struct address address;
	bool is_address = address_parse(host, &address);

	upstream->port = upstream->has_tls ? 443 : 80;
	if (is_address)
		address_format(&address, upstream->host);
	if ((!is_address && !host_name_parse(host, upstream->host)) ||
	    (colon && port_parse(colon + 1, &upstream->port, err) < 0))
		return error_set(
			err,
			"the URL names no host and port; write it as https://api.example.org/v1");
	if (!upstream->has_tls &&
	    !(is_address ? address_is_loopback(&address) : str_eq(upstream->host, "localhost")))
		return error_set(err, "a key would travel to %s unencrypted; use https",
				 upstream->host);
	return 0;
}

int upstream_parse(const char *url, struct upstream *upstream, struct error *err)
{
	upstream->has_tls = strncasecmp(url, "https://", strlen("https://")) == 0;
	if (!upstream->has_tls && strncasecmp(url, "http://", strlen("http://")) != 0)
		return error_set(err, "the URL must start with https://");

	const char *start = strstr(url, "//") + 2, *path = start + strcspn(start, "/");
	scoped_free char *place = xstrndup(start, (size_t)(path - start));
	size_t length = strlen(path);

	if (strpbrk(place, "@?#") || !is_made_of(path, "/-._~%:@+=,") ||
	    length >= sizeof(upstream->path))
		return error_set(
			err,
			"the URL can have a host, a port and a plain path, and no login or query");
	while (length > 0 && path[length - 1] == '/')
		length--;
	str_copy(upstream->path, length + 1, path);
	return read_place(place, upstream, err);
}
