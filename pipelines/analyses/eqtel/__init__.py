"""Cis-eQTL mapping, eQTeL fine-mapping and colocalisation."""
