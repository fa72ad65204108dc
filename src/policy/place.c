/* Patterns for places: a host, an address or a subnet, and ports. */
#include "paddock/policy/pattern.h"

#include <netinet/in.h>

#define HTTP_PORT 80
#define HTTPS_PORT 443
#define ALL_OF_V4_BITS 96

static void settle_loopback(struct address *address)
{
	if (address_is_loopback(address) && (!address_is_v4(address) || address_v4(address) == 0))
		*address = address_of_v4(INADDR_LOOPBACK);
}

struct place place_of(const char *host, int port)
{
	struct place place = { host, .port = port };

	place.is_address = address_parse(str_eq(host, "localhost") ? "::1" : host, &place.address);
	if (place.is_address)
		settle_loopback(&place.address);
	return place;
}

const char *place_name(const struct address *address, char text[ADDRESS_TEXT_SIZE])
{
	struct address settled = *address;

	settle_loopback(&settled);
	return address_is_v4(&settled) && address_v4(&settled) == INADDR_LOOPBACK ?
		       "localhost" :
		       address_format(address, text);
}

uint64_t place_sieve(const struct place *place)
{
	uint64_t sieve = sieve_of(place->host);

	for (const char *dot = strchr(place->host, '.'); dot; dot = strchr(dot + 1, '.'))
		sieve |= sieve_of(dot);
	return sieve;
}

static int parse_ports(struct place_pattern *pattern, const char *text, struct error *err)
{
	const char *dash = strchr(text, '-');
	scoped_free char *first = xstrndup(text, strcspn(text, "-"));

	if (str_eq(text, "*"))
		return parse_ports(pattern, "1-65535", err);
	if (port_parse(first, &pattern->first_port, err) < 0 ||
	    port_parse(dash ? dash + 1 : first, &pattern->last_port, err) < 0 ||
	    pattern->last_port < pattern->first_port)
		return error_set(err, "\"%s\" is not a port; write one like 443, 8000-8099 or *",
				 text);
	return 0;
}

static bool parse_name(struct place_pattern *pattern, const char *text)
{
	scoped_free char *example = xstrdup(text);
	char name[HOST_NAME_SIZE];

	/* It is well formed if it is a name with letters in place of its wildcards. */
	for (char *at = example; (at = strpbrk(at, "*?"));)
		*at = 'x';
	if (!host_name_parse(example, name) || !text[strspn(text, "0123456789.")])
		return false;
	for (size_t i = 0; name[i]; i++)
		if (strchr("*?", text[i]))
			name[i] = text[i];
	pattern->name = (struct glob){ xstrdup(name), !strpbrk(name, "*?") };
	if (pattern->name.is_literal)
		pattern->sieve = sieve_of(name);
	else if (str_after(name, "*.") && !strpbrk(name + 1, "*?"))
		pattern->sieve = sieve_of(name + 1);
	return true;
}

static bool parse_addresses(struct place_pattern *pattern, const char *text)
{
	size_t length = strlen(text);
	scoped_free char *bare = length > 2 && text[0] == '[' && text[length - 1] == ']' ?
					 xstrndup(text + 1, length - 2) :
					 xstrdup(strcasecmp(text, "localhost") == 0 ? "::1" : text);

	if (!subnet_parse(bare, &pattern->subnet))
		return false;
	if (pattern->subnet.bits == 128)
		settle_loopback(&pattern->subnet.base);
	return true;
}

int place_pattern_parse(struct place_pattern *pattern, const char *text, struct error *err)
{
	const char *colon = strrchr(text, ':');

	if (strstr(text, "://"))
		return error_set(
			err,
			"\"%s\" is a URL; write only its host, as example.org or example.org:8443",
			text);
	if (parse_addresses(pattern, text))
		return 0;

	scoped_free char *host = xstrndup(text, colon ? (size_t)(colon - text) : strlen(text));
	if (!parse_addresses(pattern, host) && !parse_name(pattern, host))
		return error_set(err,
				 "\"%s\" is not a host; write one like example.org, "
				 "*.example.org:443, 10.0.0.0/8:* or [2001:db8::1]:22",
				 text);
	return colon ? parse_ports(pattern, colon + 1, err) : 0;
}

bool place_pattern_matches(const struct place_pattern *pattern, const struct place *place)
{
	if (pattern->first_port ?
		    place->port < pattern->first_port || place->port > pattern->last_port :
		    place->port != HTTP_PORT && place->port != HTTPS_PORT)
		return false;
	if (pattern->name.text)
		return glob_matches(&pattern->name, place->host);
	return place->is_address &&
	       address_is_v4(&pattern->subnet.base) == address_is_v4(&place->address) &&
	       subnet_holds(&pattern->subnet, &place->address);
}

bool place_pattern_names_addresses(const struct place_pattern *pattern)
{
	return !pattern->name.text &&
	       pattern->subnet.bits > (address_is_v4(&pattern->subnet.base) ? ALL_OF_V4_BITS : 0);
}

void place_pattern_free(struct place_pattern *pattern)
{
	free(pattern->name.text);
	*pattern = (struct place_pattern){ 0 };
}
