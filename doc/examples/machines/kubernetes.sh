#!/bin/sh
# A pod for each task. IMAGE is one that the cluster can pull. Any arguments go to "kubectl run".
# A pod's name has no capitals and no underscores, so neither may the machine's.
paddock machine add pod \
	--start "kubectl run {name} --restart Never --image ${IMAGE:?} $*" \
	--remove 'kubectl delete pod {name} --now --ignore-not-found' \
	-- kubectl exec -i '{name}' --
