using System;
using System.Collections.Generic;

// These stand in for the parts of Unity that the Unity layer and its sample use, so that both can be compiled without it.
namespace UnityEngine
{
    public enum PrimitiveType { Capsule }

    [AttributeUsage(AttributeTargets.Field)]
    public sealed class SerializeFieldAttribute : Attribute { }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class DefaultExecutionOrderAttribute : Attribute
    {
        public DefaultExecutionOrderAttribute(int order) { }
    }

    [AttributeUsage(AttributeTargets.Class)]
    public sealed class RequireComponentAttribute : Attribute
    {
        public RequireComponentAttribute(Type first, Type second) { }
    }

    public class MonoBehaviour
    {
        public Transform transform { get; } = new();

        public static void Destroy(GameObject view) => GameObject.Instances.Remove(view);

        public static GameObject Instantiate(GameObject original, Transform parent)
        {
            GameObject.Instances.Add(new GameObject("copy"));
            return GameObject.Instances[^1];
        }

        public T GetComponent<T>() => throw new NotSupportedException();
    }

    public sealed class GameObject
    {
        public GameObject(string name) { }

        public static List<GameObject> Instances { get; } = new();
        public Transform transform { get; } = new();

        public static GameObject CreatePrimitive(PrimitiveType type) => throw new NotSupportedException();
        public T AddComponent<T>() => throw new NotSupportedException();
        public void SetActive(bool active) { }
    }

    public sealed class Transform
    {
        public Vector3 position { get; set; }

        public void SetPositionAndRotation(Vector3 to, Quaternion rotation) => position = to;
    }

    public sealed class Camera
    {
        public Ray ScreenPointToRay(Vector3 point) => throw new NotSupportedException();
    }

    public struct Vector3
    {
        public float x, y, z;

        public Vector3(float x, float y, float z) => (this.x, this.y, this.z) = (x, y, z);

        public static Vector3 up => new(0, 1, 0);
    }

    public struct Quaternion
    {
        public static Quaternion Euler(float x, float y, float z) => default;
    }

    public struct Ray
    {
        public Vector3 GetPoint(float distance) => throw new NotSupportedException();
    }

    public struct Plane
    {
        public Plane(Vector3 normal, float distance) { }

        public bool Raycast(Ray ray, out float enter) => throw new NotSupportedException();
    }

    public static class Mathf
    {
        public const float Rad2Deg = 180 / MathF.PI;
    }

    public static class Input
    {
        public static Vector3 mousePosition => default;

        public static bool GetMouseButtonDown(int button) => false;
    }

    public static class Application
    {
        public static bool runInBackground { get; set; }
    }

    public static class Debug
    {
        public static void Log(object message) => Console.WriteLine(message);
    }
}
