/* Lays values and whole documents over a policy, checking every key and type. */
#include "paddock/policy/policy.h"

#include "paddock/base/embed.h"
#include "paddock/model/credential.h"
#include "paddock/policy/functions.h"

EMBED(preset_careful, "src/policy/careful.json");
EMBED(preset_offline, "src/policy/offline.json");
EMBED(preset_strict, "src/policy/strict.json");

static const char *const presets[][2] = { { "careful", preset_careful },
					  { "offline", preset_offline },
					  { "strict", preset_strict } };

static struct policy_value *find(const struct policy *policy, const struct run_setting *key)
{
	for (size_t i = 0; i < policy->count; i++)
		if (policy->settings[i].key == key)
			return &policy->settings[i];
	return NULL;
}

const struct policy_value *policy_get(const struct policy *policy, const char *path)
{
	return find(policy, setting_by_path(path));
}

static void store(struct policy *policy, const struct run_setting *key, const char *value,
		  const char *source)
{
	struct policy_value *setting = key->shape == SHAPE_ONE ? find(policy, key) : NULL;
	int kind = str_index(request_kind_names, RULED_KINDS, str_after(key->path, "defaults."));

	if (!setting) {
		policy->settings = xgrow(policy->settings, policy->count, sizeof(*setting));
		setting = &policy->settings[policy->count++];
		*setting = (struct policy_value){ .key = key };
	}
	str_replace(&setting->below, setting->value);
	str_replace(&setting->value, value);
	str_replace(&setting->source, source);
	if (kind >= 0)
		policy->book.defaults[kind] = (enum action)STR_INDEX(action_names, value);
}

void policy_begin(struct policy *policy, bool has_pty)
{
	for (const struct run_setting *key = run_settings; key < run_settings + run_setting_count;
	     key++) {
		scoped_free char *found = key->find_built_in ? key->find_built_in(has_pty) : NULL;

		if (found || key->built_in)
			store(policy, key, found ? found : key->built_in, SOURCE_BUILT_IN);
	}
}

char *policy_check_value(const struct run_setting *key, const char *value, struct error *err)
{
	scoped_free char *proper = setting_check(key, value, err);

	if (!proper || !key->allows_place)
		return TAKE(proper);

	SCOPED(place_pattern_free) struct place_pattern pattern = { 0 };
	scoped_free char *place = xasprintf("%s%s", key->allows_place, proper);
	return place_pattern_parse(&pattern, place, err) < 0 ? NULL : TAKE(proper);
}

int policy_set(struct policy *policy, const struct run_setting *key, const char *value,
	       const char *source, bool is_trusted, struct error *err)
{
	scoped_free char *proper = policy_check_value(key, value, err);
	const struct policy_value *before = key->shape == SHAPE_ONE ? find(policy, key) : NULL;

	if (!proper)
		return -1;
	if (!is_trusted && !setting_tightens(key, before ? before->value : NULL, proper)) {
		strv_printf(&policy->withheld, "%s %s", key->path, proper);
		return 0;
	}
	store(policy, key, proper, source);
	if (!key->allows_place)
		return 0;

	scoped_free char *place = xasprintf("%s%s", key->allows_place, proper);
	return rulebook_allow(&policy->book, KIND_NET, place, source, err);
}

/* A document that is being laid over a policy. */
struct layer {
	struct policy *policy;
	const struct document *document;
	bool is_trusted;
};

/* One in a document's list of rules, credentials or functions. */
struct item {
	json_object *written;
	size_t index;
	const char *field; /* on failure, the key at fault if one is */
};

static const struct schema rule_schema[] = {
	{ "on", .type = json_type_string },
	{ "match", .type = json_type_string },
	{ "command", .type = json_type_string },
	{ "regex", .type = json_type_string },
	{ "action", .type = json_type_string },
	{ "reason", .type = json_type_string },
	{ "forward", .type = json_type_boolean },
	{ "fallback", .type = json_type_boolean },
	{ 0 },
};

static const struct schema credential_schema[] = {
	{ "env", .type = json_type_string },
	{ "url", .type = json_type_string },
	{ "urlEnv", .type = json_type_string },
	{ "header", .type = json_type_string },
	{ 0 },
};

/* Puts a word of a rule in its proper spelling. On failure `*field` is its key. */
static int respell(json_object *rule, const char *key, const char *words, const char **field,
		   struct error *err)
{
	const char *typed = json_get_string(rule, key, NULL);
	scoped_free char *word = typed ? word_choose(words, typed, err) : NULL;

	*field = key;
	json_set_string(rule, key, word);
	return typed && !word ? -1 : 0;
}

/* Keeps of an untrusted rule, which has been checked, what cannot loosen anything. */
static int add_untrusted(struct policy *policy, const struct rule *rule, struct error *err)
{
	scoped_free char *pattern = rule_describe(rule);
	const char *field;

	if (rule->action == ACTION_ALLOW || rule->forwards)
		strv_printf(&policy->withheld, "%s%s %s %s", rule->forwards ? "forward, " : "",
			    action_names[rule->action], request_kind_names[rule->on], pattern);
	if (rule->action == ACTION_ALLOW)
		return 0;
	json_object_object_del(rule->written, "forward");
	json_set_bool(rule->written, "untrusted", true);
	return rulebook_add(&policy->book, rule->written, &field, err);
}

static int read_rule(const struct layer *layer, struct item *item, struct error *err)
{
	scoped_free char *source = xasprintf("%s, rule %zu", layer->document->name,
					     item->index + 1);
	scoped_json json_object *rule = json_object_new_object();
	scoped_rulebook struct rulebook trial = { 0 };

	json_merge(rule, item->written);
	json_set_string(rule, "source", source);
	if (respell(rule, "on", RULED_KIND_WORDS, &item->field, err) < 0 ||
	    respell(rule, "action", ACTION_WORDS, &item->field, err) < 0 ||
	    rulebook_add(layer->is_trusted ? &layer->policy->book : &trial, rule, &item->field,
			 err) < 0)
		return -1;
	return layer->is_trusted ? 0 : add_untrusted(layer->policy, trial.rules, err);
}

static int read_credential(const struct layer *layer, struct item *item, struct error *err)
{
	struct credential credential = credential_of(item->written);
	struct policy *policy = layer->policy;

	if (credential_check(item->written, err) < 0)
		return -1;
	if (!layer->is_trusted) {
		strv_printf(&policy->withheld, "sending %s to %s", credential.env, credential.url);
		return 0;
	}

	json_object *copy = json_object_new_object();
	json_blend(copy, item->written);
	json_set_string(copy, "source", layer->document->name);
	policy->credentials = policy->credentials ? policy->credentials : json_object_new_object();
	json_set(policy->credentials, credential.env, copy);
	return 0;
}

static int read_function(const struct layer *layer, struct item *item, struct error *err)
{
	struct strv *withheld = layer->is_trusted ? NULL : &layer->policy->withheld;

	return function_read(&layer->policy->book, layer->document, item->written, withheld,
			     &item->field, err);
}

/* Checks that the value under `key` is a list of objects of that schema, and reads each. */
static int read_list(const struct layer *layer, const char *key, json_object *list,
		     const struct schema *schema,
		     int (*read)(const struct layer *, struct item *, struct error *),
		     struct error *err)
{
	const struct document *document = layer->document;
	json_object *written;

	if (document_expect(document, key, list, json_type_array, err) < 0)
		return -1;
	json_each(written, list) {
		scoped_free char *path = xasprintf("%s[%zu]", key, written_at);
		struct item item = { written, written_at, "" };

		if (document_check(document, path, written, json_type_object, schema, err) < 0)
			return -1;
		if (read(layer, &item, err) == 0)
			continue;

		scoped_free char *inner = xasprintf("%s.%s", path, item.field);
		return document_blame(document,
				      json_object_object_get(written, item.field) ? inner : path,
				      err);
	}
	return 0;
}

/* `name` is the key of a map's entry, or NULL. */
static int read_value(const struct layer *layer, const struct run_setting *key, const char *path,
		      const char *name, json_object *value, struct error *err)
{
	bool is_number = json_object_is_type(value, json_type_int) ||
			 json_object_is_type(value, json_type_double);
	bool is_switch = key->words && strstr(key->words, "true");

	if (!(is_number && (key->takes_numbers || key->amount.parse)) &&
	    document_expect(layer->document, path, value,
			    is_switch ? json_type_boolean : json_type_string, err) < 0)
		return -1;

	const char *text = json_object_get_string(value);
	scoped_free char *entry = name ? xasprintf("%s%c%s", name, key->joiner, text) : NULL;
	if (name && strchr(name, key->joiner))
		error_set(err, "a name cannot hold \"%c\"; take it out", key->joiner);
	else if (policy_set(layer->policy, key, entry ? entry : text, layer->document->name,
			    layer->is_trusted, err) == 0)
		return 0;
	return document_blame(layer->document, path, err);
}

static int read_setting(const struct layer *layer, const struct run_setting *key,
			json_object *value, struct error *err)
{
	if (key->shape == SHAPE_ONE)
		return read_value(layer, key, key->path, NULL, value, err);
	if (document_expect(layer->document, key->path, value,
			    key->shape == SHAPE_MAP ? json_type_object : json_type_array, err) < 0)
		return -1;
	for (size_t i = 0; key->shape == SHAPE_LIST && i < json_object_array_length(value); i++) {
		scoped_free char *path = xasprintf("%s[%zu]", key->path, i);

		if (read_value(layer, key, path, NULL, json_object_array_get_idx(value, i), err) <
		    0)
			return -1;
	}
	if (key->if_empty && json_object_array_length(value) == 0)
		return policy_set(layer->policy, key, key->if_empty, layer->document->name,
				  layer->is_trusted, err);
	if (key->shape == SHAPE_LIST)
		return 0;
	json_object_object_foreach(value, name, member) {
		scoped_free char *path = xasprintf("%s.%.100s", key->path, name);

		if (read_value(layer, key, path, name, member, err) < 0)
			return -1;
	}
	return 0;
}

/* `prefix` is "" for the whole document, or a section's name and a dot. */
static int read_section(const struct layer *layer, const char *prefix, json_object *section,
			struct error *err)
{
	scoped_strv struct strv known = { 0 };

	for (const struct run_setting *key = run_settings; key < run_settings + run_setting_count;
	     key++) {
		const char *rest = key->path ? str_after(key->path, prefix) : NULL;
		scoped_free char *name = rest ? xstrndup(rest, strcspn(rest, ".")) : NULL;

		if (name)
			strv_push_unique(&known, name);
	}
	if (!*prefix)
		strv_split(&known, "rules credentials functions", " ");
	json_object_object_foreach(section, word, value) {
		scoped_free char *path = xasprintf("%s%.100s", prefix, word);
		scoped_free char *inner = xasprintf("%s.", path);
		const struct run_setting *key = setting_by_path(path);
		int result;

		if (!strv_contains(&known, word))
			result = document_refuse_key(layer->document, path, word, &known, err);
		else if (key)
			result = read_setting(layer, key, value, err);
		else if (str_eq(path, "rules"))
			result = read_list(layer, path, value, rule_schema, read_rule, err);
		else if (str_eq(path, "functions"))
			result = read_list(layer, path, value, function_schema, read_function, err);
		else if (str_eq(path, "credentials"))
			result = read_list(layer, path, value, credential_schema, read_credential,
					   err);
		else if ((result = document_expect(layer->document, path, value, json_type_object,
						   err)) == 0)
			result = read_section(layer, inner, value, err);
		if (result < 0)
			return -1;
	}
	return 0;
}

int policy_add(struct policy *policy, const struct document *document, bool is_trusted,
	       struct error *err)
{
	return read_section(&(struct layer){ policy, document, is_trusted }, "", document->root,
			    err);
}

const char *policy_find_variable(const struct policy *policy, const char *path, const char *name)
{
	const char *found = NULL;

	for (size_t i = 0; i < policy->count; i++) {
		const char *rest = str_after(policy->settings[i].value, name);

		if (rest && (!*rest || *rest == '=') &&
		    str_after(policy->settings[i].key->path, path))
			found = policy->settings[i].value;
	}
	return found;
}

const char *policy_preset(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(presets); i++)
		if (str_eq(presets[i][0], name))
			return presets[i][1];
	return NULL;
}

void policy_list_presets(struct strv *names)
{
	for (size_t i = 0; i < ARRAY_LEN(presets); i++)
		strv_push(names, presets[i][0]);
}

void policy_free(struct policy *policy)
{
	for (size_t i = 0; i < policy->count; i++) {
		free(policy->settings[i].value);
		free(policy->settings[i].source);
		free(policy->settings[i].below);
	}
	free(policy->settings);
	rulebook_free(&policy->book);
	json_object_put(policy->credentials);
	strv_free(&policy->withheld);
	*policy = (struct policy){ 0 };
}
