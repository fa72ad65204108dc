/* From a plan to a running command: opens each part, and hands it what it needs. */
#pragma once

#include "control.h"
#include "life.h"
#include "paddock/base/signals.h"
#include "paddock/browser/browser.h"
#include "paddock/checks/alterations.h"
#include "paddock/checks/setup.h"
#include "paddock/conversation/conversation.h"
#include "paddock/conversation/notices.h"
#include "paddock/gate/gate.h"
#include "paddock/limits/disks.h"
#include "paddock/limits/meter.h"
#include "paddock/sharing/points.h"
#include "paddock/sharing/withheld.h"
#include "paddock/workspace/claim.h"
#include "paddock/workspace/collector.h"

/* Only the keeper's own files see this. Its parts see `with`, and the parts that they are handed.
 */
struct keeper {
	struct part_context with;
	struct loop loop;
	struct signals signals;
	struct state state;
	struct run run;
	struct journal journal;
	struct inbox inbox;
	struct sandbox sandbox;
	struct cgroup_parents parents;
	int outcome_reserve; /* room on the disk for the record of its end */
	struct control *control;
	struct life *life;

	struct guards *guards;
	struct disks *disks;
	struct gate *gate;
	struct checkpointer *checkpointer;
	struct jobs *jobs;
	struct hooks *hooks;
	struct secrecy *secrecy;
	struct sharing *sharing;
	struct withheld *withheld;
	struct points *points;
	struct network *network;
	struct agent_session *agent;
	struct streams *streams;
	struct meter *meter;
	struct host_requests *host;
	struct collector *collector;
	struct claim *claim;
	struct conversation *conversation;
	struct notices *notices;
	struct surveyor *surveyor;
	struct checker *checker;
	struct setup *setup;
	struct browser *browser;
	struct installer *installer;
	struct alterations alterations;
	bool is_bound; /* to a launcher that has its output */
};

/* `order` is the MSG_LAUNCH that has come on `launcher`. What a failure leaves, the caller removes.
 */
int launch_run(struct keeper *keeper, int launcher, struct message *order, struct error *err);
