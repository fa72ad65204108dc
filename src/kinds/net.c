/* The kind "net": a connection, or a look-up of a real record. */

#include "paddock/kinds/kind.h"
#include "paddock/model/url.h"

char *http_pattern(const char *host, int port, const char *method, const char *path)
{
	scoped_free char *place = endpoint_format(host, port);
	scoped_free char *literal = path ? str_substitute(path, "*", "%2A") : NULL;

	return path ? xasprintf("%s %s%s", method, place, literal) :
		      xasprintf("* %s/* " OPERATION_DOWNLOAD, place);
}

struct request net_request(const char *host, int port)
{
	struct request request = { .kind = KIND_NET,
				   .tool_name = xstrdup(host),
				   .input = json_object_new_object() };

	json_set_string(request.input, "host", host);
	json_set_int(request.input, "port", port);
	return request;
}

static void read_place(struct subject *subject, const char *tool_name, json_object *input)
{
	(void)tool_name;
	subject->name = xstrdup(json_get_string(input, "host", ""));
	subject->port = (int)json_get_int(input, "port", 0);
	subject->is_lookup = json_get_string(input, "lookup", NULL) != NULL;
}

void place_prepare(struct candidate *candidate)
{
	struct place *place = &candidate->place;

	*place = place_of(candidate->subject->name, candidate->subject->port);
	candidate->sieve = place_sieve(place);
	candidate->special = place->is_address ? address_special(&place->address) : NULL;
}

static int compile_place(struct name_pattern *pattern, struct error *err)
{
	return place_pattern_parse(&pattern->place, pattern->text, err);
}

/* A look-up goes by the rules for its host, but for those that hold back certain ports alone. */
static bool matches_place(const struct name_pattern *pattern, const struct candidate *candidate,
			  bool loose)
{
	struct place_pattern place = pattern->place;

	if (candidate->subject->is_lookup && (!loose || !place.first_port))
		place.first_port = place.last_port = candidate->place.port;
	return place_pattern_matches(&place, &candidate->place);
}

static char *spell_place(const struct candidate *candidate)
{
	return endpoint_format(candidate->place.host, candidate->place.port);
}

static char *suggest_place(const struct subject *subject, const struct command_pattern *asking)
{
	(void)asking;
	return endpoint_format(subject->name, subject->port);
}

static const char *narrow_place(const struct subject *subject, json_object *rules)
{
	scoped_free char *place = subject->port ? endpoint_format(subject->name, subject->port) :
						  xstrdup(subject->name);

	if (!pattern_is_literal(subject->name))
		return NULL;

	json_object *rule = json_object_new_object();
	json_set_string(rule, "match", place);
	json_object_array_add(rules, rule);
	return subject->is_lookup ? "This also allows connections to ports 80 and 443." : NULL;
}

/* Nothing has been sent yet, so only the port can say that this is not the web: it is a database's,
 * say. */
static char *offer_downloads(const struct subject *subject)
{
	static const int others[] = { 1433, 1521, 1883, 2222, 3306,  5432,
				      5672, 6379, 9092, 9418, 11211, 27017 };
	bool is_web = subject->port >= 1024 || subject->port == HTTP_PORT ||
		      subject->port == HTTPS_PORT;

	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		is_web &= subject->port != others[i];
	return is_web ? http_pattern(subject->name, subject->port, NULL, NULL) : NULL;
}

static bool is_for_loopback(const struct request *request)
{
	const char *host = json_get_string(request->input, "host", "");
	struct address address;

	return str_eq(host, "localhost") ||
	       (address_parse(host, &address) && address_is_loopback(&address));
}

static void reword(const struct request *request, struct wording *wording)
{
	if (is_for_loopback(request))
		*wording = (struct wording){ "CONNECT to a service ON THIS MACHINE",
					     "is a service on this machine" };
	if (json_get_string(request->input, "lookup", NULL))
		wording->headline = "LOOK UP a name on the network";
}

static char *summarise(const char *tool_name, json_object *input)
{
	int port = (int)json_get_int(input, "port", 0);

	if (json_get_string(input, "lookup", NULL))
		return xasprintf("the record %s", json_get_string(input, "lookup", ""));
	if (json_get_bool(input, "downloadsOnly")) {
		scoped_free char *place = endpoint_format(json_get_string(input, "host", ""), port);

		return xasprintf("downloads from %s", place);
	}
	if (json_get_int(input, "hostPort", 0))
		return xasprintf("from the host to port %d", port);
	return port ? endpoint_format(json_get_string(input, "host", tool_name), port) :
		      xstrdup(tool_name);
}

static void list_facts(const struct request *request, fact_fn *take, void *context)
{
	scoped_free char *place = summarise(request->tool_name, request->input);

	take(context, json_get_string(request->input, "lookup", NULL) ? "for" : "to", FACT_CENTRAL,
	     place);
	if (request_is_for_agents_server(request))
		take(context, "is", FACT_PLAIN,
		     "an MCP server in your settings; a yes lasts until the run ends");
}

const struct kind net_kind = {
	.wording = { "CONNECT to the network", "is a host that no rule allows" },
	.reword = reword,
	.summarise = summarise,
	.list_facts = list_facts,
	.can_send = true,
	.read = read_place,
	.prepare = place_prepare,
	.compile = compile_place,
	.matches = matches_place,
	.spell = spell_place,
	.suggest = suggest_place,
	.narrow = narrow_place,
	.offer_downloads = offer_downloads,
};
