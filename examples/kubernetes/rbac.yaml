apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: agecask
  namespace: shop # the database's
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create] # get for WebSocket, create for SPDY
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: agecask
  namespace: shop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: agecask
subjects:
  - kind: ServiceAccount
    name: agecask
    namespace: agecask # the daemon's
