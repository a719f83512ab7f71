# The pods wait for a Secret named tokenserve-keys, which you make yourself. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - services.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
# This mounts a volume of your own models at /models. It needs storage that several nodes can share.
# components: [model-volume]
images:
  - name: tokenserve
    newName: registry.example.com/tokenserve
    newTag: latest
configMapGenerator:
  - name: tokenserve
    files: [tokenserve.toml]
    # With a hash in its name, every edit would replace the pods in place of reloading them.
    options: {disableNameSuffixHash: true}
