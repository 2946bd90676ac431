"""GDN as published, and its variants with PyG layers. Importing these imports PyG."""
