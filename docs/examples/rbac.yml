# A namespace for Cordon's pods, and all that a client needs there.
# Whoever holds the role can reach every pod in it, so give each team its own.
apiVersion: v1
kind: Namespace
metadata:
  name: cordon
  labels:
    # The guest starts with NET_ADMIN, to take the pod off the network. No pod is privileged.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cordon-client, namespace: cordon}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cordon-client, namespace: cordon}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cordon-client, namespace: cordon}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cordon-client}
subjects:
  - {kind: ServiceAccount, name: cordon-client, namespace: cordon}
