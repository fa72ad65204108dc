#!/bin/sh
# A container for each task. For Docker, set ENGINE=docker. Any arguments go to its "run".
engine=${ENGINE:-podman}
paddock machine add "$engine" \
	--start "$engine run -d --name {name} --stop-timeout 0 --env ANTHROPIC_API_KEY $* ${IMAGE:-paddock-box} > /dev/null" \
	--remove "$engine rm -f {name}" \
	-- "$engine" exec -i '{name}'
