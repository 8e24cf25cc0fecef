# One bundled head. The router is trained separately, on all the scripts.
router: null
