#include "paddock/model/url.h"

#include <ctype.h>
#include <strings.h>

#include "paddock/base/strv.h"

static bool starts_escape(const char *at, const char *end)
{
	return *at == '%' && end - at >= 3 && isxdigit((unsigned char)at[1]) &&
	       isxdigit((unsigned char)at[2]);
}

char *url_decode(const char *text, size_t length)
{
	struct buf plain = { 0 };

	for (const char *at = text, *end = text + length; at < end; at++) {
		bool is_escape = starts_escape(at, end);

		buf_putc(&plain,
			 (char)(is_escape ? strtol((char[]){ at[1], at[2], 0 }, NULL, 16) : *at));
		at += is_escape ? 2 : 0;
	}
	return buf_take(&plain);
}

/* Whether a server that splits it further, or decodes it again, could find a dot segment. */
static bool hides_dots(const char *decoded)
{
	scoped_free char *again = url_decode(decoded, strlen(decoded));
	scoped_strv struct strv parts = { 0 };

	strv_split(&parts, again, "/\\");
	strv_each(part, &parts) {
		part[strcspn(part, ";")] = '\0';
		if (str_eq(part, ".") || str_eq(part, ".."))
			return true;
	}
	return false;
}

static const char *find_ambiguity(const char *segment, const char *decoded)
{
	const char *end = segment + strlen(segment);

	for (const char *at = segment; (at = strchr(at, '%')); at++)
		if (!starts_escape(at, end) || at[1] == '0' || at[1] == '1')
			return "its path has a broken escape, or that of a control character";
	if (strpbrk(segment, "#?") || strchr(decoded, '\\'))
		return "its path holds a backslash or a #";
	if (hides_dots(decoded))
		return "its path has dots that some servers would follow";
	return NULL;
}

static void append_judged(struct buf *judged, const char *decoded)
{
	buf_putc(judged, '/');
	for (const unsigned char *at = (const unsigned char *)decoded; *at; at++)
		if (*at <= ' ' || *at > '~' || strchr("%?#", *at))
			buf_printf(judged, "%%%02X", *at);
		else if (*at != '/' || judged->data[judged->length - 1] != '/')
			buf_putc(judged, (char)*at);
}

const char *url_path_settle(const char *path, struct buf *sent, struct buf *judged)
{
	scoped_strv struct strv written = { 0 };
	scoped_strv struct strv kept = { 0 };
	bool is_folder = true;

	strv_split(&written, path, "/");
	strv_each(segment, &written) {
		scoped_free char *decoded = url_decode(segment, strlen(segment));
		bool climbs = str_eq(decoded, "..");

		is_folder = climbs || str_eq(decoded, ".");
		if (is_folder && !strstr(segment, "%00")) {
			if (climbs && kept.count > 0) {
				kept.count--;
				free(TAKE(kept.items[kept.count]));
			}
			continue;
		}

		const char *ambiguity = find_ambiguity(segment, decoded);
		if (ambiguity)
			return ambiguity;
		strv_push(&kept, segment);
	}
	if (is_folder || str_ends_in(path, "/"))
		strv_push(&kept, "");
	strv_each(segment, &kept) {
		scoped_free char *decoded = url_decode(segment, strlen(segment));

		if (sent)
			buf_printf(sent, "/%s", segment);
		buf_truncate(judged, judged->length - str_ends_in(buf_text(judged), "/"));
		append_judged(judged, decoded);
	}
	return NULL;
}

bool url_parse_place(const char *text, char host[HOST_NAME_SIZE], int *port)
{
	const char *colon = strrchr(text + (text[0] == '[' ? strcspn(text, "]") : 0), ':');
	scoped_free char *name = xstrndup(text, colon ? (size_t)(colon - text) : strlen(text));
	struct address address;

	if (colon && port_parse(colon + 1, port, IGNORED) < 0)
		return false;
	if (!address_parse(name, &address))
		return host_name_parse(name, host);
	address_format(&address, host);
	if (str_eq(host, "127.0.0.1") || str_eq(host, "::1"))
		str_copy(host, HOST_NAME_SIZE, "localhost");
	return true;
}

bool url_parse(const char *text, struct url *url)
{
	scoped_buf struct buf judged = { 0 };

	url_free(url);
	url->has_tls = strncasecmp(text, "https://", strlen("https://")) == 0;
	if (!url->has_tls && strncasecmp(text, "http://", strlen("http://")) != 0)
		return false;

	const char *start = strstr(text, "//") + 2, *rest = start + strcspn(start, "/?#");
	const char *at = memrchr(start, '@', (size_t)(rest - start));
	const char *host = at ? at + 1 : start;
	scoped_free char *place = xstrndup(host, (size_t)(rest - host));
	scoped_free char *path = xstrndup(rest, strcspn(rest, "?#"));

	url->port = url->has_tls ? HTTPS_PORT : HTTP_PORT;
	if (!url_parse_place(place, url->host, &url->port) || url_path_settle(path, NULL, &judged))
		return false;
	url->path = xstrndup(buf_text(&judged),
			     judged.length - str_ends_in(buf_text(&judged), "/"));
	url->login = at ? url_decode(start, (size_t)(at - start)) : NULL;
	return true;
}

char *url_place(const char *host, int port)
{
	char *place = endpoint_format(host, port);

	if (port == HTTP_PORT || port == HTTPS_PORT)
		*strrchr(place, ':') = '\0';
	return place;
}

char *url_format(const struct url *url)
{
	scoped_free char *place = endpoint_format(url->host, url->port);

	if (url->port == (url->has_tls ? HTTPS_PORT : HTTP_PORT))
		*strrchr(place, ':') = '\0';
	return xasprintf("%s://%s%s", url->has_tls ? "https" : "http", place, url->path);
}

void url_free(struct url *url)
{
	free(url->path);
	free(url->login);
	*url = (struct url){ 0 };
}
